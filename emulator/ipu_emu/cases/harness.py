"""Running a case through its harness, an `IpuApp`."""

from __future__ import annotations

import copy
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

from ipu_emu.cases.job import Job, set_up
from ipu_emu.core import driver
from ipu_emu.core.driver import Driver, Layer, Runner
from ipu_emu.core.machine import Machine
from ipu_emu.core.stops import Stop
from ipu_emu.ipu import EmulatorError
from ipu_emu.user_code.importing import import_nearest, importing_from
from ipu_emu.user_code.stacks import blamed
from ipu_lang.diagnostics import Diagnostic, DiagnosticError, did_you_mean, quoted
from ipu_lang.project import Case
from ipu_lang.source import NOWHERE, Span

_process_lock = threading.RLock()
"""A harness needs the working folder, the module path and the host API for itself."""


def run_app(job: Job, engine: str = "auto", drivers: Sequence[Driver] = ()) -> None:
    """Run a case's harness, in the case's folder, with `drivers` around each of its runs.

    The case's other settings override the harness's set-up. A fault raises `EmulatorError`, and
    any other exception of the harness becomes a `DiagnosticError`.
    """
    case = job.case
    runs = 0
    ours: list[Exception] = []

    def drive(machine: Machine, max_cycles: int, run_next: Runner) -> Stop:
        nonlocal runs
        runs += 1
        machine.engine = engine
        if machine.program == job.program:
            machine.load(job.program, overlay=True)  # this one knows its source lines
        try:
            if runs == 1:
                set_up(machine, case)
            return run_next(machine, max_cycles)
        except Exception as error:
            ours.append(error)
            raise

    with (
        _process_lock,
        _binary(job) as binary,
        chdir(folder := (case.folder or Path.cwd()).absolute()),
        driver.installed_for_harness(*drivers, Driver(Layer.SET_UP, drive)),
        importing_from(folder) as lifetime,
    ):
        try:
            app = _app_class(case)(**{"inst_path": binary, **copy.deepcopy(case.args)})
            lifetime.roots.append(app)
            app.run(max_cycles=job.max_cycles)
            del app  # so that it is finalized with its module
        except (EmulatorError, DiagnosticError):
            raise
        except (Exception, SystemExit) as error:
            if error in ours:
                raise
            raise DiagnosticError([blamed("harness", error, _setting(case))]) from error
    if not runs:
        raise _refusal(case, f"`{case.app}` did not run the program")


@contextmanager
def _binary(job: Job) -> Iterator[Path]:
    """A harness takes a path, and would not assemble a source with the case's variables."""
    assert job.case.program
    with tempfile.TemporaryDirectory(prefix="ipu-") as folder:
        Path(folder, "ipu.toml").write_text(f'isa = "{job.program.isa}"\n', encoding="utf-8")
        path = Path(folder, job.case.program.name).with_suffix(".bin")
        path.write_bytes(job.program.binary)
        yield path


def _app_class(case: Case) -> Any:
    assert case.app
    name, _, attribute = case.app.partition(":")
    name = name.removesuffix(".py").replace("/", ".").strip(".")
    try:
        module = import_nearest(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        remedy = f"it is looked for in {case.folder}, then on Python's path"
        raise _refusal(case, f"there is no module {quoted(name)}", remedy) from None
    if not hasattr(getattr(module, attribute, None), "run"):
        classes = (n for n, value in vars(module).items() if isinstance(value, type))
        problem = f"{quoted(name)} has no application class {quoted(attribute)}"
        raise _refusal(case, problem, did_you_mean(attribute, set(classes) - {attribute}))
    return getattr(module, attribute)


def _refusal(case: Case, problem: str, remedy: str = "") -> DiagnosticError:
    return DiagnosticError([Diagnostic("harness", problem, _setting(case), remedy)])


def _setting(case: Case) -> Span:
    return case.places["app",].value if ("app",) in case.places else NOWHERE
