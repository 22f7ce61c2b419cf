"""Reading `kernel.toml`, and the `kernelgen.toml` that a generated kernel has beside it."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import field, replace
from itertools import islice
from pathlib import Path
from typing import Any

from ipu_lang.diagnostics import Diagnostic
from ipu_lang.paths import absolute, files_under, is_file
from ipu_lang.project.kernel_toml.checkout import package_folders
from ipu_lang.project.kernel_toml.keys import KERNEL_TOML, SECTIONS
from ipu_lang.project.schema import ANY, table, table_of
from ipu_lang.project.tensor_layout import FORMAT, RowFormat
from ipu_lang.project.toml_cache import cached_loader
from ipu_lang.project.toml_file import KERNEL_FILE, Reader, TomlDocument
from ipu_lang.records import record

ROLES = ("inputs", "outputs", "scratch")

Table = Mapping[str, Any]

_KERNELGEN_FILE = "kernelgen.toml"
_TENSOR_FORMAT = table({"format": FORMAT}, rest=ANY)
_KERNELGEN = table({"format": table_of(ANY)}, rest=ANY)


@record
class Kernel:
    document: TomlDocument
    tables: Table
    """The checked top-level tables, all present, without their bad entries."""
    program: Path
    tensor_formats: Mapping[str, RowFormat] = field(default_factory=dict)
    """The formats that `kernelgen.toml` gives to single tensors."""
    kernelgen_problems: tuple[Diagnostic, ...] = ()

    @property
    def folder(self) -> Path:
        return self.document.folder

    @property
    def family(self) -> str:
        return self.folder.parent.name

    @property
    def has_stages(self) -> bool:
        return "stages" in self.tables["kernel"]

    def tensors(self) -> Iterator[tuple[str, str, Table]]:
        """Role, name and table: inputs, then outputs, then scratch, each in file order."""
        for role in ROLES:
            for name, tensor in self.tables[role].items():
                yield role, name, tensor

    def search_folders(self) -> list[Path]:
        libraries = (package / "asm_lib" for package in package_folders(self.folder))
        return [self.folder, self.folder.parent, *islice(filter(os.path.isdir, libraries), 1)]


def load_kernel(folder: Path, read: Reader) -> Kernel:
    """Never raises: problems are in `document.diagnostics`."""
    kernel = _load(absolute(folder) / KERNEL_FILE, read)
    if kernel.has_stages and not is_file(kernel.program):
        # No stage need be named after the folder, and any of them stands for the kernel.
        programs = files_under(kernel.folder, ".asm", max_folders=1)
        kernel = replace(kernel, program=next(programs, kernel.program))
    if is_file(kernelgen := kernel.folder / _KERNELGEN_FILE):
        formats, problems = _load_kernelgen(kernelgen, read)
        kernel = replace(kernel, tensor_formats=formats, kernelgen_problems=problems)
    return kernel


def _kernel(document: TomlDocument) -> Kernel:
    folder = document.folder
    given = {} if document.diagnostics else KERNEL_TOML.read(document.data, document.root)
    tables = {name: given.get(name, {}) for name in SECTIONS}
    return Kernel(document, tables, tables["kernel"].get("asm", folder / f"{folder.name}.asm"))


def _kernelgen(document: TomlDocument) -> tuple[dict[str, RowFormat], tuple[Diagnostic, ...]]:
    """The file belongs to the generator, so all but the tensors' formats is passed over."""
    formats = {}
    for name, entry in _KERNELGEN.read(document.data, document.root).get("format", {}).items():
        if isinstance(entry, Mapping):
            settings = _TENSOR_FORMAT.read(entry, document.root / "format" / name)
            if "format" in settings:
                formats[name] = settings["format"]
    return formats, tuple(document.diagnostics)


_load = cached_loader(_kernel, code="template")
_load_kernelgen = cached_loader(_kernelgen)
