"""Reading `kernel.toml`. Keys that only a run needs are checked when a run is set up."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ipu_lang.paths import absolute
from ipu_lang.project.schema import (
    ANY,
    PATH,
    TEXT,
    ValueSchema,
    list_of,
    matching,
    number,
    one_of,
    table,
    table_of,
    wrong,
)
from ipu_lang.project.tensor_layout import FORMAT
from ipu_lang.project.toml_cache import cached_loader
from ipu_lang.project.toml_file import KERNEL_FILE, Reader, TomlDocument, TomlEntry

ROLES = ("inputs", "outputs", "scratch")

Table = Mapping[str, Any]


@dataclass(frozen=True)
class Kernel:
    document: TomlDocument
    tables: Table
    """The checked top-level tables, all present, without their bad entries."""
    program: Path

    @property
    def folder(self) -> Path:
        return self.document.folder

    @property
    def family(self) -> str:
        return self.folder.parent.name

    def tensors(self) -> Iterator[tuple[str, str, Table]]:
        """Role, name and table: inputs, then outputs, then scratch, each in file order."""
        for role in ROLES:
            for name, tensor in self.tables[role].items():
                yield role, name, tensor

    def search_folders(self) -> list[Path]:
        libraries = (above / "ipu_kernels" / "asm_lib" for above in self.folder.parents)
        return [self.folder, self.folder.parent, *list(filter(os.path.isdir, libraries))[:1]]


def load_kernel(folder: Path, read: Reader) -> Kernel:
    """Never raises: problems are in `document.diagnostics`."""
    return _load(absolute(folder) / KERNEL_FILE, read)


def _kernel(document: TomlDocument) -> Kernel:
    folder = document.folder
    given = {} if document.diagnostics else _KERNEL_TOML.read(document.data, document.root)
    tables = {name: given.get(name, {}) for name in _TABLES}
    return Kernel(document, tables, tables["kernel"].get("asm", folder / f"{folder.name}.asm"))


_load = cached_loader(_kernel, code="template")


def lenient(keys: Mapping[str, ValueSchema], *unchecked: str) -> ValueSchema:
    """A table whose unknown keys are only warnings, since later toolchains add keys."""
    return table({**keys, **dict.fromkeys(unchecked, ANY)}, unknown="warning")


def _required(kind: ValueSchema) -> ValueSchema:
    return replace(kind, required=True)


def _expression(floats: bool) -> ValueSchema:
    def convert(value: object, _: TomlEntry) -> object:
        if type(value) in (int, str) or (floats and type(value) is float and math.isfinite(value)):
            return value
        raise wrong(f"{'a number' if floats else 'an integer'} or an expression in quotes", value)

    return ValueSchema({}, convert)


def _binding(value: object, at: TomlEntry) -> object:
    if isinstance(value, Mapping):
        return _BINDING.convert(value, at)
    return {"register": _REGISTER.convert(value, at)}


def _formats(formats: tuple[object, ...]) -> object:
    if not formats:
        raise wrong("a list of at least one format", [])
    return formats


EXPRESSION = _expression(floats=False)
FLOAT_EXPRESSION = _expression(floats=True)
FORMATS = list_of(FORMAT).then(_formats)

_REGISTER = matching("(?i:CR[02-9]|LR[0-9]|[CL]R1[0-5])", "CR0, CR2 to CR15, or an LR").then(
    str.upper
)
_BINDING = lenient({"register": _required(_REGISTER), "offset": EXPRESSION, "when": TEXT})
_PARAMETER = lenient(
    {
        "type": _required(one_of(("int", "float", "bool", "str"))),
        "min": number(),
        "max": number(),
        "multiple_of": number(),
        "choices": list_of(ANY),
    },
    "default",
    "query_required",
)
_TENSOR = {"shape": _required(list_of(EXPRESSION)), "when": TEXT}
_PLACEMENT = ("row", "after", "store", "unit", "query_required")
_TABLES = {
    "kernel": _required(
        lenient({"formats": _required(FORMATS), "asm": PATH}, "op", "cost", "stages")
    ),
    "params": table_of(_PARAMETER),
    "derived": table_of(EXPRESSION),
    "inputs": table_of(lenient(_TENSOR, *_PLACEMENT, "pack", "range")),
    "outputs": table_of(lenient(_TENSOR, *_PLACEMENT, "pack")),
    "scratch": table_of(lenient(_TENSOR, *_PLACEMENT, "fill", "bytes")),
    "abi": table_of(ValueSchema({}, _binding)),
    "cases": table_of(table({"formats": FORMATS}, rest=ANY)),
    "golden": ANY,
    "benchmark": ANY,
}
_KERNEL_TOML = lenient(_TABLES)
