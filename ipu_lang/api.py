"""`assemble` and `check`, for Python callers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal

from ipu_lang.analysis import analyse
from ipu_lang.binary.program import Program
from ipu_lang.diagnostics import Diagnostic
from ipu_lang.source import Source, StrPath

Target = Literal["emulator", "hardware"]


def assemble(
    source: str,
    isa: str | None = None,
    define: Mapping[str, object] | None = None,
    path: StrPath | None = None,
    *,
    include: Sequence[StrPath] = (),
    target: Target = "emulator",
    optimize: bool | None = None,
) -> Program:
    """Assemble the text of an `.asm` file. Raises `AssemblyError`.

    `path` says where the text lives, for messages, includes and `ipu.toml`; it is not read.
    `optimize` overrides the setting in `ipu.toml`.
    """
    if target not in ("emulator", "hardware"):
        raise ValueError(f"unknown target {target!r}; choose emulator or hardware")
    hardware = target == "hardware"
    text = _text(source, path)
    analysis = analyse(text, isa=isa, define=define, include=include, hardware=hardware)
    if analysis.settings.optimize if optimize is None else optimize:
        from ipu_lang.optimizer.api import optimize_or_warn

        return optimize_or_warn(analysis.program())
    return analysis.program()


def check(
    source: str,
    isa: str | None = None,
    define: Mapping[str, object] | None = None,
    path: StrPath | None = None,
    *,
    include: Sequence[StrPath] = (),
) -> list[Diagnostic]:
    """All that is wrong with the text of an `.asm` file, lints included.

    Never raises on a bad source.
    """
    from ipu_lang.lints import diagnose  # assembling does not wait for the rules to load

    return diagnose(analyse(_text(source, path), isa=isa, define=define, include=include))


def _text(source: object, path: StrPath | None) -> Source:
    if not isinstance(source, str):
        raise TypeError(
            f"`source` is the text of a program, not a {type(source).__name__}; "
            "`load_program` reads a file"
        )
    return Source.of(source, path)
