"""LLVM IR generation for an outlined routine, which is a module of its own.

It takes vectors by address, and writes each result to an address that follows the parameters.
"""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from functools import lru_cache

from ipu_emu.engines.llvm.outlining import Routine
from ipu_emu.engines.llvm.values import LlvmValue, ValueEmitter, type_of
from ipu_lang.isa.values import Value


@dataclass(frozen=True)
class RoutineModule:
    name: str
    """It follows from the text, so it is the same in every process."""
    text: str
    declaration: str
    libm: frozenset[str]


@lru_cache(maxsize=1024)
def module_of(routine: Routine) -> RoutineModule:
    emitter = ValueEmitter()
    signature = []
    for index, parameter in enumerate(routine.parameters):
        emitter.known[parameter] = LlvmValue(f"%in{index}", bool(parameter.lanes))
        signature.append(f"{passed_as(parameter)} %in{index}")
    for index, result in enumerate(routine.results):
        emitter.store(result, result.kind, f"%out{index}")
        signature.append(f"ptr %out{index}")
    head = f"({', '.join(signature)}) nounwind"
    lines = [head + " {", "entry:", *emitter.allocas(), *emitter.lines, "ret void\n}"]
    body = "\n".join([*lines, *emitter.definitions.values()])
    name = f"routine.{hashlib.sha256(body.encode()).hexdigest()[:24]}"
    return RoutineModule(
        name, f"define void @{name}{body}", f"declare void @{name}{head}", frozenset(emitter.libm)
    )


def passed_as(value: Value) -> str:
    return "ptr" if value.lanes else type_of(value.kind)
