"""Reading a program from a file of any kind."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from ipu_lang.binary.program import BinaryError, Program
from ipu_lang.diagnostics import DiagnosticError, errors
from ipu_lang.project import Case, settings_for
from ipu_lang.source import MAX_SIZE, Source, StrPath, decode


def load_program(
    path: StrPath,
    *,
    isa: str | None = None,
    define: Mapping[str, object] | None = None,
    include: Sequence[StrPath] = (),
    case: Case | None = None,
    optimize: bool | None = None,
) -> Program:
    """Read a `.bin` or a `.mem`, or assemble any other file.

    A source is optimized if `ipu.toml` says so, and `optimize` overrides that for any file.
    Raises `OSError`, `BinaryError` or `DiagnosticError`.
    """
    path = Path(path)
    if is_machine_code(path):
        program = _load_machine_code(path, isa, case)
    else:
        from ipu_lang.analysis import analyse  # a binary needs neither Lark nor Jinja

        source = Source.read(path)
        analysis = analyse(source, isa=isa, define=define, include=include, case=case)
        program = analysis.program()
        optimize = analysis.settings.optimize if optimize is None else optimize
    if optimize:
        from ipu_lang.optimizer.api import optimize_or_warn

        return optimize_or_warn(program)
    return program


def _load_machine_code(path: Path, isa: str | None, case: Case | None) -> Program:
    settings = settings_for(Source("", path), isa=isa, case=case)
    if problems := [d for d in errors(settings.diagnostics) if d.code == "config"]:
        raise DiagnosticError(problems)
    try:
        return _read_machine_code(path, settings.isa)
    except BinaryError as error:
        raise BinaryError(f"{path}: {error}") from None


def _read_machine_code(path: Path, isa: str | None) -> Program:
    with path.open("rb") as file:
        data = file.read(MAX_SIZE + 1)
    if len(data) > MAX_SIZE:
        raise BinaryError("it is far larger than the instruction memory")
    is_text = path.suffix.lower() == ".mem"
    program = Program.from_mem(decode(data), isa) if is_text else Program.from_binary(data, isa)
    if not program.words:
        raise BinaryError("the program is empty")
    return program


def is_machine_code(path: Path) -> bool:
    return path.suffix.lower() in (".bin", ".mem")
