"""Manifests, which lead from a program to its object files in the disk cache.

An object file's key is its IR, and generating that takes half as long as compiling it. A manifest's
key is all that the IR follows from, the source code of the generator included.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from ipu_emu import engines
from ipu_emu.engines import disk_cache
from ipu_emu.engines.compilation_unit import CompilationUnit
from ipu_emu.engines.llvm import object_files
from ipu_emu.engines.llvm.cpu import Cpu
from ipu_emu.engines.llvm.object_files import ObjectFile
from ipu_lang import isa
from ipu_lang.isa.ops import Kind
from ipu_lang.isa.registers import Storage
from ipu_lang.records import record


@record
class Manifest:
    main: ObjectFile
    routines: tuple[ObjectFile, ...]
    entries: frozenset[int]
    storages: tuple[Storage, ...]
    most_operations: int
    """In any one bundle."""


def key_of(code: CompilationUnit, addresses: Sequence[int], cpu: Cpu) -> str | None:
    """Give None if the IR depends on something that has no name outside this process."""
    if not (disk_cache.size_limit() and code.identity and (generator := _generator_identity())):
        return None
    compiler = object_files.compiler_identity(cpu)
    return disk_cache.key_of(generator, code.identity, repr(list(addresses)), *compiler)


def load(key: str) -> Manifest | None:
    """Give a manifest if the cache has it and all of its files."""
    if (text := disk_cache.load(key)) is None:
        return None
    listed, entries, storages, most_operations = json.loads(text)
    files = [file for fields in listed if (file := object_files.cached(*fields))]
    if len(files) < len(listed):
        return None
    storages = tuple(Storage(name, Kind(kind), count) for name, kind, count in storages)
    return Manifest(files[0], tuple(files[1:]), frozenset(entries), storages, most_operations)


def store(key: str, manifest: Manifest) -> None:
    files = [(file.function, file.libm, file.key) for file in (manifest.main, *manifest.routines)]
    storages = [(storage.name, storage.kind.value, storage.count) for storage in manifest.storages]
    fields = files, sorted(manifest.entries), storages, manifest.most_operations
    disk_cache.store(key, json.dumps(fields).encode())


@cache
def _generator_identity() -> str | None:
    """Hash the instruction tables and the engines, unless the files differ from what is running."""
    folders = [Path(package.__file__ or "").parent for package in (isa, engines)]
    paths = [path for folder in folders for path in sorted(folder.rglob("*.py"))]
    try:
        texts = [path.read_text("utf-8") for path in paths]
        if any(path.stat().st_mtime > isa.IMPORT_TIME for path in paths):
            return None
    except OSError:
        return None
    return disk_cache.key_of(*texts) if texts else None
