"""`Hook`: a Python function that a configuration file names. Nothing here loads or calls it."""

from __future__ import annotations

import re
from dataclasses import field, replace
from pathlib import Path, PurePosixPath

from ipu_lang.diagnostics import Diagnostic, DiagnosticError
from ipu_lang.project.schema import PATH, Invalid, ValueSchema, matching
from ipu_lang.project.toml_file import TomlEntry
from ipu_lang.records import record
from ipu_lang.source import NOWHERE, Span

UNAVAILABLE = "unavailable"
"""The code of a diagnostic about what cannot be run here. It is no failure of the user's."""

_REFERENCE = matching(r".+\.py:[^\s:]+", "`FILE.py:FUNCTION`")


@record
class Hook:
    file: Path
    name: str
    span: Span = field(default=NOWHERE, compare=False)
    """Where the configuration names it."""

    def __str__(self) -> str:
        return f"`{self.file.name}:{self.name}`"


def is_hook(value: object) -> bool:
    return isinstance(value, str) and ".py:" in value


def unavailable(problem: str, span: Span, remedy: str) -> Diagnostic:
    return Diagnostic(UNAVAILABLE, problem, span, remedy)


def is_unavailable(error: Exception) -> bool:
    """Tell whether an error says only that something cannot be run here."""
    found = error.diagnostics if isinstance(error, DiagnosticError) else ()
    return bool(found) and all(diagnostic.code == UNAVAILABLE for diagnostic in found)


def kernel_hook(*, in_family: bool = False) -> ValueSchema:
    """A hook in a kernel's folder. With `in_family`, `../file.py` is in the family's folder."""

    def convert(value: object, at: TomlEntry) -> Hook:
        hook = _hook(value, at)
        path = PurePosixPath(str(value).rpartition(":")[0].replace("\\", "/"))
        is_in_family = in_family and len(path.parts) == 2 and path.parts[0] == ".."
        if path.is_absolute() or (".." in path.parts and not is_in_family):
            allowed = ", or `../FILE.py` in the family's" if in_family else ""
            raise Invalid("leads out of the kernel's folder", f"name a file in it{allowed}")
        return hook

    return replace(_REFERENCE, convert=convert)


def _hook(value: object, at: TomlEntry) -> Hook:
    file, _, name = _REFERENCE.convert(value, at).rpartition(":")
    if not re.fullmatch(r"[^\W\d]\w*", name):
        raise Invalid(f"names `{name}`, which is not the name of a function")
    return Hook(PATH.convert(file, at), name, at.value if at.in_file else NOWHERE)


HOOK = replace(_REFERENCE, convert=_hook)
