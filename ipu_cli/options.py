"""The options that several commands share."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ipu_cli import report
from ipu_cli.outputs import check_outputs
from ipu_cli.values import ASSIGNMENT, DUMP, PLACED_FILE, Dump
from ipu_lang.diagnostics import did_you_mean, quoted
from ipu_lang.isa import REVISIONS
from ipu_lang.project import Case, CaseError, case_from_mapping, cases_for
from ipu_lang.project.kinds import absolute

if TYPE_CHECKING:
    from ipu_emu.cases import Job

_F = TypeVar("_F", bound=Callable[..., Any])


class _Program(click.Path):
    """Any file may be a source, but for those whose suffix says what else they are."""

    def __init__(self, others: Mapping[str, str]) -> None:
        super().__init__(exists=True, dir_okay=False, path_type=Path)
        self._others = others

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path = super().convert(value, param, ctx)
        if problem := self._others.get(Path(value).suffix.lower()):
            self.fail(problem, param, ctx)
        return path


_NO_PROGRAMS = {
    ".npy": "it is an array, not a program; data goes with --load or --expect",
    ".toml": "it holds cases, and is no program; `ipu test` runs them all",
}
_MACHINE_CODE = "it is machine code; `ipu disassemble` gives its source"

FILE = _Program(_NO_PROGRAMS)
SOURCE = _Program(_NO_PROGRAMS | {".bin": _MACHINE_CODE, ".mem": _MACHINE_CODE})
OUTPUT = click.Path(dir_okay=False, readable=False, path_type=Path)


@dataclass(frozen=True)
class Launch:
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
        report.show(job.warnings)
        for note in job.case.notes:
            report.echo(report.heading("note", note), err=True)
        return job


def assignments(*names: str, metavar: str = "NAME=VALUE", help: str) -> Callable[[_F], _F]:
    """An option that may be repeated, and gives a dictionary of Python literals or text."""
    return click.option(
        *names,
        type=ASSIGNMENT,
        metavar=metavar,
        multiple=True,
        callback=lambda _context, _option, pairs: dict(pairs),
        help=help,
    )


def _all_of(*decorators: Callable[[Any], Any]) -> Callable[[_F], _F]:
    return lambda function: functools.reduce(lambda f, d: d(f), reversed(decorators), function)


isa_option = click.option(
    "--isa",
    type=click.Choice(sorted(REVISIONS)),
    help="The ISA revision. By default it is configured or detected.",
)
define_option = assignments(
    "-D", "--define", help="Set a template variable to a Python literal, or else to text."
)
include_option = click.option(
    "-I",
    "--include",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="FOLDER",
    multiple=True,
    help="Search this folder too for `include` and `import`.",
)
source_options = _all_of(isa_option, define_option, include_option)
"""Passes `isa`, `define` and `include`, as `analyse` and `load_program` take them."""

case_option = click.option(
    "--case", "case_name", metavar="NAME", help="A case of the program. Default: its first."
)
engine_option = click.option(
    "--engine",
    type=click.Choice(["auto", "interpreter", "native"]),
    default="auto",
    help="`auto` interprets at first, and translates a run that goes on.",
)
check_option = click.option(
    "--check",
    is_flag=True,
    help="Report undefined lanes that are stored, and stores over inputs or unread results.",
)

_run_options = _all_of(
    click.argument("program", type=FILE),
    click.argument("argv", nargs=-1, metavar="[ARGS]..."),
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
    click.option(
        "--expect", type=PLACED_FILE, multiple=True, help="Compare XMEM with a file after the run."
    ),
    click.option("--rtol", type=float, metavar="X", help="The relative error allowed."),
    click.option("--atol", type=float, metavar="X", help="The absolute error allowed."),
    click.option(
        "--dump", "dumps", type=DUMP, multiple=True, help="Save part of XMEM after the run."
    ),
    click.option("--app", metavar="MODULE:CLASS", help="Let this `IpuApp` set the machine up."),
    assignments("--arg", "args", help="A keyword argument for the application."),
    click.option("--max-cycles", metavar="N", help="Fault after this many cycles. Default: 10^9."),
    check_option,
    engine_option,
)
_CASE_FLAGS = (
    *("define", "mode", "format", "options", "cr", "lr", "xmem_meta"),
    *("load", "expect", "app", "args", "max_cycles", "check"),
)


class LaunchCommand(click.Command):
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


def launch_options(function: Callable[..., None]) -> Callable[..., None]:
    """Give a `LaunchCommand` the arguments and options of `ipu run`, as one `launch`.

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
        **rest: Any,
    ) -> None:
        flags = {name: rest.pop(name) for name in _CASE_FLAGS}
        script = program if program.suffix == ".py" else None
        if argv and not script:
            raise click.UsageError(f"{quoted(argv[0])} is one argument too many")
        settings = (value for name, value in flags.items() if name != "check")
        if script and (case_name or isa or include or dumps or any(settings)):
            raise click.UsageError("a Python file sets its runs up itself, so it takes no case")
        case = _overridden(chosen_case(program, case_name), {**flags, "isa": isa})
        case = _with_tolerances(case, {"rtol": rtol, "atol": atol})
        params = click.get_current_context().command.params
        outputs = (rest[param.name] for param in params if param.name and param.type is OUTPUT)
        check_outputs([*(dump.file for dump in dumps), *outputs], case.files)
        function(Launch(case, isa, include, engine, dumps, script, argv), **rest)

    return with_launch


def chosen_case(program: Path, name: str | None) -> Case:
    """The program's case of that name, or its first, or an empty one. Raises `CaseError`."""
    cases = cases_for(program)
    if name is None:
        return cases[0] if cases else Case(program=absolute(program), folder=Path.cwd())
    return cases_named([name], cases, program)[0]


def defined_case(program: Path, name: str | None, define: Mapping[str, object]) -> Case:
    """`chosen_case` with `-D` laid over it."""
    case = chosen_case(program, name)
    return case_from_mapping({"define": define}, Path.cwd(), case) if define else case


def cases_named(names: Sequence[str], cases: Sequence[Case], where: object) -> list[Case]:
    known = list(dict.fromkeys(case.name for case in cases))
    for name in names:
        if name not in known:
            listed = ", ".join(known[:12]) + (", ..." if len(known) > 12 else "")
            remedy = did_you_mean(name, known) or f"it has {listed or 'none'}"
            raise CaseError(f"{where} has no case {quoted(name)}; {remedy}")
    return [case for case in cases if case.name in names]


def _overridden(case: Case, flags: Mapping[str, Any]) -> Case:
    if flags["app"] and flags["app"] != case.app:
        case = replace(case, args={}, folder=Path.cwd())
    given = {key: value for key, value in flags.items() if value}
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
    return replace(case, expect=tuple(replace(region, **limits) for region in case.expect))
