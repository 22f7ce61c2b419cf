"""`--trace`: a trace of limited size, which is kept if the run is interrupted."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ipu_cli.output import report
from ipu_cli.signals import Terminated
from ipu_emu.core.driver import Driver, Layer, Runner
from ipu_emu.core.machine import Machine
from ipu_emu.core.stops import Stop
from ipu_emu.trace import trace_to
from ipu_lang.diagnostics import counted
from ipu_lang.files import replacing
from ipu_lang.isa import REVISIONS, Revision
from ipu_lang.project import CaseError

_MEGABYTE = 10**6


@contextmanager
def tracing_cycles(path: Path, megabytes: int, revision: Revision) -> Iterator[Driver]:
    """Yield a driver that writes the commit trace, and save the file when the block ends."""
    if revision.trace_header is None:
        known = ", ".join(name for name, other in REVISIONS.items() if other.trace_header)
        raise CaseError(f"revision {revision.name} defines no commit trace; {known} does")
    room, lines = megabytes * _MEGABYTE, 0
    interruption: BaseException | None = None

    def write(line: bytes) -> bool:
        nonlocal room, lines
        if room < 0:
            return False
        room -= len(line)
        if room < 0:
            _warn_of_limit(path, megabytes)
            return False
        file.write(line)
        lines += 1
        return True

    def drive(machine: Machine, max_cycles: int, _: Runner) -> Stop:
        stop = trace_to(write, machine, max_cycles)
        if stop.reason == "interrupt":
            stops.append(stop)
        return stop

    stops: list[Stop] = []
    with replacing(path) as file:
        try:
            yield Driver(Layer.EXECUTE, drive)
        except (KeyboardInterrupt, Terminated) as error:
            if not lines:
                raise  # an empty trace must not replace an earlier one
            interruption = error
    if stops or interruption:
        note = f"{report.short_path(path)} holds the trace so far: {counted(lines, 'line')}"
        report.echo(report.heading("note", note), err=True)
    if interruption:
        raise interruption


@contextmanager
def tracing_graphs(path: Path | None, megabytes: int) -> Iterator[None]:
    """Save the Chrome trace of the graph calls in the block, however it ends."""
    from ipu_graph import profile

    path = path and path.absolute()  # a script may change folder

    def save() -> None:
        if path and not recorded.save_within(path, megabytes * _MEGABYTE):
            _warn_of_limit(path, megabytes)

    with profile() as recorded:
        try:
            yield
        except BaseException as error:
            if recorded.entries:
                save()
                if isinstance(error, KeyboardInterrupt | Terminated):
                    report.echo(str(recorded))
            raise
    save()


def _warn_of_limit(path: Path, megabytes: int) -> None:
    warning = (
        f"the trace has reached its limit of {megabytes} MB, so {report.short_path(path)} "
        "holds only the start of the run; raise the limit with --trace-limit"
    )
    report.echo(report.heading("warning", warning), err=True)
