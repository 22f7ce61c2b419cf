"""The options that several commands share."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ipu_cli.options.types import ASSIGNMENT
from ipu_cli.output import report
from ipu_lang.diagnostics import closest
from ipu_lang.isa import REVISIONS
from ipu_lang.output_guard import declare_output
from ipu_lang.paths import absolute, is_file
from ipu_lang.project import Case, case_from_mapping, cases_for
from ipu_lang.project.case_lookup import cases_named
from ipu_lang.project.ipu_toml import load_project

if TYPE_CHECKING:
    from ipu_lang.binary.program import Program
    from ipu_lang.optimizer.options import Options

_F = TypeVar("_F", bound=Callable[..., Any])


class _Program(click.Path):
    """Any file may be a source, but for those whose suffix says what else they are."""

    def __init__(self, others: Mapping[str, str]) -> None:
        super().__init__(exists=True, dir_okay=False, path_type=Path)
        self._others = others

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            path = super().convert(value, param, ctx)
        except click.BadParameter as error:
            if meant := _program_meant(Path(value)):
                self.fail(f"{error.message} Did you mean '{report.short_path(meant)}'?", param, ctx)
            raise
        if problem := self._others.get(Path(value).suffix.lower()):
            self.fail(problem, param, ctx)
        return path


class _Output(click.Path):
    """The guard checks the file of any option of this type when it is written."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path = super().convert(value, param, ctx)
        declare_output(Path(value))
        return path


def _program_meant(typed: Path) -> Path | None:
    """Among the programs of the cases in force there: one of that name, or a folder's only one."""
    programs = {case.program for case in load_project(typed).cases if case.program}
    programs = {program for program in programs if is_file(program)}
    inside = [program for program in programs if absolute(typed) in program.parents]
    by_name = {program.stem: program for program in sorted(programs)}
    return inside[0] if len(inside) == 1 else by_name.get(closest(typed.stem, by_name) or "")


_NO_PROGRAMS = {
    ".npy": "it is an array, not a program; data goes with --load or --expect",
    ".toml": "it holds cases, and is not a program; `ipu test` runs them all",
}
_MACHINE_CODE = "it is machine code; `ipu disassemble` gives its source"

FILE = _Program(_NO_PROGRAMS)
SOURCE = _Program(_NO_PROGRAMS | {".bin": _MACHINE_CODE, ".mem": _MACHINE_CODE})
OUTPUT = _Output(dir_okay=False, readable=False, path_type=Path)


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


def all_of(*decorators: Callable[[Any], Any]) -> Callable[[_F], _F]:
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
source_options = all_of(isa_option, define_option, include_option)
"""Passes `isa`, `define` and `include`, as `analyse` and `load_program` take them."""

case_option = click.option(
    "--case", "case_name", metavar="NAME", help="A case of the program. Default: its first."
)
engine_option = click.option(
    "--engine",
    type=click.Choice(["auto", "interpreter", "native"]),
    default="auto",
    help="`auto` interprets at first, and compiles a long run to native code.",
)
optimize_option = click.option(
    "-O",
    "--optimize/--no-optimize",
    default=None,
    help="Schedule the program with the optimizer. Default: `optimize` in ipu.toml.",
)
keep_option = click.option(
    "--keep",
    metavar="REG,...",
    multiple=True,
    callback=lambda _context, _option, lists: tuple(
        ",".join(lists).lower().replace(",", " ").split()
    ),
    help="Registers whose final values count too, such as lr3,r_acc.",
)
hooks_option = click.option(
    "--hooks/--no-hooks",
    default=None,
    help="Whether to call the Python that a case names, such as its golden. Default: yes.",
)
scramble_option = click.option(
    "--scramble/--no-scramble",
    default=None,
    help="Start with garbage in the registers, as on the chip. Default: as the case says.",
)
check_option = click.option(
    "--check",
    is_flag=True,
    help="Report undefined lanes that are stored, and stores over inputs or unread results.",
)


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


def optimizer_options(program: Program, keep: Sequence[str], may_alias: bool = False) -> Options:
    """Combine `--keep` and `--may-alias` with the program's `# ipu:` comments."""
    from ipu_lang.optimizer.options import Options

    given = Options(tuple(keep), may_alias)
    try:
        given.observed(program.revision)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="'--keep'") from None
    return given.with_directives(program)
