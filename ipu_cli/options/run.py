"""`RunOptions`: the options that `ipu run`, `debug` and `profile` share."""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ipu_cli.errors import INTERRUPTED, NotRun
from ipu_cli.options.common import (
    FILE,
    OUTPUT,
    all_of,
    assignments,
    case_option,
    check_option,
    chosen_case,
    engine_option,
    hooks_option,
    optimize_option,
    scramble_option,
    source_options,
)
from ipu_cli.options.output_paths import check_outputs
from ipu_cli.options.types import DUMP, PLACED_FILE, Dump
from ipu_cli.output import report
from ipu_lang.diagnostics import DiagnosticError, quoted
from ipu_lang.input_files import record_inputs, recording_opens
from ipu_lang.output_guard import check_declared
from ipu_lang.paths import absolute
from ipu_lang.project import Case, CaseError
from ipu_lang.project.case_lookup import cases_from_mapping
from ipu_lang.project.hook import is_unavailable
from ipu_lang.records import record

if TYPE_CHECKING:
    from ipu_emu.cases import Job


@record
class RunOptions:
    """What the options of `ipu run` ask for."""

    case: Case
    """The chosen or default case of the program, with the options laid over it."""
    isa: str | None
    include: tuple[Path, ...]
    engine: str
    dumps: tuple[Dump, ...]
    script: Path | None
    """The program, if it is a Python file."""
    argv: tuple[str, ...]

    def build(self) -> Job:
        """Assemble the program, and show its warnings and the case's notes."""
        from ipu_emu.cases import build  # `--help` should not wait for NumPy

        try:
            with redirect_stdout(sys.stderr):  # a hook may print
                job = build(self.case, self.isa, self.include)
        except DiagnosticError as error:
            if self.case.hooks and is_unavailable(error) and not self.dumps:
                raise NotRun(error.diagnostics) from None
            raise
        check_declared()  # the includes are known now
        report.show(job.warnings)
        for note in job.case.notes:
            report.echo(report.heading("note", note), err=True)
        return job


set_up_options = all_of(
    case_option,
    source_options,
    click.option("--mode", metavar="MODE", help="The number mode, such as int8, fp32 or nx8."),
    click.option(
        "--format",
        metavar="FORMAT",
        help="Store .npy files as rows of fp32, or of NX8: e1 to e7, dynamic, s0e3w6.",
    ),
    assignments("--option", "options", help="Set a machine option, such as elu_alpha=0.5."),
    assignments("--param", "params", help="A value for the case's expressions and functions."),
    assignments("--cr", metavar="N=VALUE", help="Set a CR to an integer, a float or `ds(100)`."),
    assignments("--lr", metavar="N=VALUE", help="Give an LR its starting value."),
    assignments("--xmem-meta", metavar="ROW=VALUE", help="Set the NX8 metadata of a row."),
    assignments("--table", "tables", metavar="N=FIRST,ROWS", help="Bind an XMEM table."),
    click.option(
        "--load", type=PLACED_FILE, multiple=True, help="Write a file to XMEM before the run."
    ),
    click.option("--app", metavar="MODULE:CLASS", help="Let this `IpuApp` set the machine up."),
    assignments("--arg", "args", help="A keyword argument for the application."),
    click.option("--max-cycles", metavar="N", help="Fault after this many cycles. Default: 10^9."),
    optimize_option,
    hooks_option,
    scramble_option,
    engine_option,
)
_run_options = all_of(
    click.argument("program", type=FILE),
    click.argument("argv", nargs=-1, metavar="[ARGS]..."),
    set_up_options,
    click.option(
        "--expect", type=PLACED_FILE, multiple=True, help="Compare XMEM with a file after the run."
    ),
    click.option("--rtol", type=float, metavar="X", help="The relative error allowed."),
    click.option("--atol", type=float, metavar="X", help="The absolute error allowed."),
    click.option("--ulps", metavar="N", help="In NX8, the error allowed in quantization steps."),
    click.option("--snr", metavar="DB", help="The lowest signal-to-noise ratio allowed."),
    click.option(
        "--dump", "dumps", type=DUMP, multiple=True, help="Save part of XMEM after the run."
    ),
    check_option,
    click.option("--no-check", is_flag=True, help="Switch off the `check` of the case."),
)
_CASE_FLAGS = (
    *("define", "mode", "format", "options", "cr", "lr", "xmem_meta"),
    *("load", "expect", "app", "args", "max_cycles", "check", "optimize"),
    *("params", "tables", "ulps", "snr", "hooks", "scramble"),
)


class RunCommand(click.Command):
    """Leaves whatever follows a Python file to that file, as `python` does."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = (p for p in self.params if isinstance(p, click.Option) and not p.is_flag)
        takes_value = {name for option in options for name in option.opts}
        for at, word in enumerate(args):
            if not word.startswith("-") and not (at and args[at - 1] in takes_value):
                if word.endswith(".py") and "--" not in args[: at + 2]:
                    args = [*args[: at + 1], "--", *args[at + 1 :]]
                break
        return super().parse_args(ctx, args)


def run_options(function: Callable[..., None]) -> Callable[..., None]:
    """Give a `RunCommand` the arguments and options of `ipu run`, as one `launch`.

    Its dumps, and the command's own options of type `OUTPUT`, are known to be safe to write.
    """

    @_run_options
    @functools.wraps(function)
    def with_launch(
        program: Path,
        argv: tuple[str, ...],
        case_name: str | None,
        isa: str | None,
        include: tuple[Path, ...],
        engine: str,
        dumps: tuple[Dump, ...],
        rtol: float | None,
        atol: float | None,
        no_check: bool,
        **rest: Any,
    ) -> None:
        flags = {name: rest.pop(name) for name in _CASE_FLAGS}
        flags["check"] = False if no_check else flags["check"] or None
        script = program if program.suffix == ".py" else None
        if argv and not script:
            raise click.UsageError(f"{quoted(argv[0])} is an unexpected argument")
        settings = (value for name, value in flags.items() if name != "check")
        if script and (case_name or isa or include or dumps or any(settings)):
            raise click.UsageError("a Python file sets up its own runs, so it takes no case")
        limits = _limits({"rtol": rtol, "atol": atol})
        cases = _combinations(chosen_case(program, case_name), {**flags, **limits, "isa": isa})
        params = click.get_current_context().command.params
        named = (rest[param.name] for param in params if param.name and param.type is OUTPUT)
        outputs = [*(dump.file for dump in dumps), *filter(None, named)]
        if outputs and len(cases) > 1:
            raise click.UsageError("a list makes several runs, which cannot share an output file")
        record_inputs(file for case in cases.values() for file in case.files)
        check_outputs(outputs, ())
        launch = RunOptions(next(iter(cases.values())), isa, include, engine, dumps, script, argv)
        with recording_opens():
            if len(cases) == 1:
                function(launch, **rest)
            else:
                _run_each(cases, lambda case: function(replace(launch, case=case), **rest))

    return with_launch


def _run_each(cases: Mapping[str, Case], run: Callable[[Case], None]) -> None:
    """Run every combination of the flags' lists, and exit with the worst status."""
    status = 0
    for label, case in cases.items():
        report.echo(f"---- {report.printable(label)}", err=True)
        try:
            run(case)
        except click.exceptions.Exit as ending:
            status = max(status, ending.exit_code)
        if status == INTERRUPTED:
            break
    click.get_current_context().exit(status)


def overridden(case: Case, flags: Mapping[str, Any]) -> Case:
    """Lay the options that were given over a case."""
    first, *others = _combinations(case, flags).values()
    if others:
        raise CaseError("a list makes several cases, and this command takes one")
    return first


def _combinations(case: Case, flags: Mapping[str, Any]) -> dict[str, Case]:
    if flags["app"] and flags["app"] != case.app:
        case = replace(case, args={}, folder=Path.cwd())
    given: dict[str, Any] = {key: v for key, v in flags.items() if v or v == 0}
    for key in given.keys() & {"load", "expect"}:
        given[key] = list(given[key])
    if "args" in given and case.folder != Path.cwd():
        given["args"] = {name: _from_here(name, value) for name, value in given["args"].items()}
    for key in (key for key in ("mode", "format") if "," in given.get(key, "")):
        given[key] = given[key].split(",")
    return cases_from_mapping(given, Path.cwd(), case) if given else {"": case}


def _from_here(name: str, value: object) -> object:
    """A harness runs in its case's folder, but a path in an option starts at the user's."""
    is_path = name.rpartition("_")[2] in ("path", "file", "dir", "folder")
    return str(absolute(Path(value))) if is_path and isinstance(value, str) and value else value


def _limits(given: Mapping[str, Any]) -> dict[str, float]:
    limits = {name: value for name, value in given.items() if value is not None}
    for name, value in limits.items():
        if not 0 <= value < math.inf:
            raise click.BadParameter("it must be finite, and 0 or more", param_hint=f"'--{name}'")
    return limits
