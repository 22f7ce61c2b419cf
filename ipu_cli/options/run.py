"""`RunOptions`: the options that `ipu run`, `debug` and `profile` share."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ipu_cli.options.common import (
    FILE,
    OUTPUT,
    all_of,
    assignments,
    case_option,
    check_option,
    chosen_case,
    engine_option,
    optimize_option,
    source_options,
)
from ipu_cli.options.output_paths import check_outputs
from ipu_cli.options.types import DUMP, PLACED_FILE, Dump
from ipu_cli.output import report
from ipu_lang.diagnostics import quoted
from ipu_lang.input_files import record_inputs, recording_opens
from ipu_lang.output_guard import check_declared
from ipu_lang.paths import absolute
from ipu_lang.project import Case, case_from_mapping

if TYPE_CHECKING:
    from ipu_emu.cases import Job


@dataclass(frozen=True)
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

        job = build(self.case, self.isa, self.include)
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
    assignments("--cr", metavar="N=VALUE", help="Set a constant register."),
    assignments("--lr", metavar="N=VALUE", help="Give an LR its starting value."),
    assignments("--xmem-meta", metavar="ROW=VALUE", help="Set the NX8 metadata of a row."),
    click.option(
        "--load", type=PLACED_FILE, multiple=True, help="Write a file to XMEM before the run."
    ),
    click.option("--app", metavar="MODULE:CLASS", help="Let this `IpuApp` set the machine up."),
    assignments("--arg", "args", help="A keyword argument for the application."),
    click.option("--max-cycles", metavar="N", help="Fault after this many cycles. Default: 10^9."),
    optimize_option,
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
    click.option(
        "--dump", "dumps", type=DUMP, multiple=True, help="Save part of XMEM after the run."
    ),
    check_option,
    click.option("--no-check", is_flag=True, help="Switch off the `check` of the case."),
)
_CASE_FLAGS = (
    *("define", "mode", "format", "options", "cr", "lr", "xmem_meta"),
    *("load", "expect", "app", "args", "max_cycles", "check", "optimize"),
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
        case = overridden(chosen_case(program, case_name), {**flags, "isa": isa})
        case = _with_tolerances(case, {"rtol": rtol, "atol": atol})
        params = click.get_current_context().command.params
        outputs = (rest[param.name] for param in params if param.name and param.type is OUTPUT)
        record_inputs(case.files)
        check_outputs([*(dump.file for dump in dumps), *outputs], ())
        with recording_opens():
            function(RunOptions(case, isa, include, engine, dumps, script, argv), **rest)

    return with_launch


def overridden(case: Case, flags: Mapping[str, Any]) -> Case:
    """Lay the options that were given over a case."""
    if flags["app"] and flags["app"] != case.app:
        case = replace(case, args={}, folder=Path.cwd())
    given: dict[str, Any] = {key: v for key, v in flags.items() if v or v is False}
    for key in given.keys() & {"load", "expect"}:
        given[key] = list(given[key])
    if "args" in given and case.folder != Path.cwd():
        given["args"] = {name: _from_here(name, value) for name, value in given["args"].items()}
    return case_from_mapping(given, Path.cwd(), case) if given else case


def _from_here(name: str, value: object) -> object:
    """A harness runs in its case's folder, but a path in an option starts at the user's."""
    is_path = name.rpartition("_")[2] in ("path", "file", "dir", "folder")
    return str(absolute(Path(value))) if is_path and isinstance(value, str) and value else value


def _with_tolerances(case: Case, given: Mapping[str, Any]) -> Case:
    limits = {name: value for name, value in given.items() if value is not None}
    for name, value in limits.items():
        if not 0 <= value < math.inf:
            raise click.BadParameter("it must be finite, and 0 or more", param_hint=f"'--{name}'")
    if limits:
        limits["ulps"] = 0.0  # or it would take the place of both
    return replace(case, expect=tuple(replace(region, **limits) for region in case.expect))
