"""The stack frame of a translation: the LLVM IR that sets it up, and that copies it back.

Registers are copied to the stack for the duration, where LLVM can keep them in the CPU's own.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping

from ipu_emu.engines.llvm.syntax import type_of
from ipu_emu.engines.llvm.temporaries import is_temporary
from ipu_lang.isa.registers import Storage

_MAX_SIZE_ON_STACK = 4096
_IO = ("%pc", "%left")


def passed(storages: Iterable[Storage]) -> tuple[Storage, ...]:
    """List the storages that the caller has buffers for."""
    return tuple(s for s in storages if not (is_temporary(s) and _is_on_stack(s)))


def entry_code(pointers: Mapping[Storage, str]) -> Iterator[str]:
    for index, name in enumerate(_IO):
        yield f"{name} = alloca i64"
        yield f"{name}.home = getelementptr i64, ptr %io, i64 {index}"
        yield _copy(name, f"{name}.home", 8)
    for storage, name in pointers.items():
        if _is_on_stack(storage):
            yield f"{name} = alloca [{storage.count} x {type_of(storage.kind)}], align 64"
    for index, storage in enumerate(passed(pointers)):
        name = pointers[storage]
        yield f"{name}.entry = getelementptr ptr, ptr %buffers, i64 {index}"
        if _is_on_stack(storage):
            yield f"{name}.home = load ptr, ptr {name}.entry"
            yield _copy(name, f"{name}.home", storage.size)
        else:
            yield f"{name} = load ptr, ptr {name}.entry"
    for storage, name in pointers.items():
        if is_temporary(storage) and not storage.kind.is_float:
            yield f"call void @llvm.memset(ptr {name}, i8 0, i64 {storage.size}, i1 false)"


def exit_code(pointers: Mapping[Storage, str], written: Container[Storage]) -> Iterator[str]:
    for storage in passed(pointers):
        if storage in written and _is_on_stack(storage):
            yield _copy(f"{pointers[storage]}.home", pointers[storage], storage.size)
    for name in _IO:
        yield _copy(f"{name}.home", name, 8)


def _is_on_stack(storage: Storage) -> bool:
    return storage.size <= _MAX_SIZE_ON_STACK and not storage.name.startswith("hook:")


def _copy(target: str, source: str, size: int) -> str:
    return f"call void @llvm.memcpy(ptr {target}, ptr {source}, i64 {size}, i1 false)"
