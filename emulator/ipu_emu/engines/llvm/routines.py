"""LLVM IR generation for an outlined routine, which is a module of its own.

It takes vectors by address, and writes each result to an address that follows the parameters.
"""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from functools import lru_cache

from ipu_emu.engines.llvm.cpu import Cpu
from ipu_emu.engines.llvm.outlining import Call, Routine, call_of
from ipu_emu.engines.llvm.syntax import size_of, type_of
from ipu_emu.engines.llvm.values import LlvmValue, ValueEmitter
from ipu_lang.isa.ops import Op
from ipu_lang.isa.values import Value
from ipu_lang.records import record


@record
class FunctionModule:
    """A module of LLVM IR that defines one public function."""

    name: str
    text: str
    libm: tuple[str, ...] = ()
    """The C functions that it calls, each under the name `libm.NAME`."""


@record
class RoutineModule(FunctionModule):
    """Its name follows from its text, so it is the same in every process."""

    declaration: str = ""
    callees: tuple[RoutineModule, ...] = ()


@lru_cache(maxsize=1024)
def module_of(routine: Routine, cpu: Cpu) -> RoutineModule:
    emitter = _RoutineEmitter(routine, cpu)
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
    text, declaration = f"define void @{name}{body}", f"declare void @{name}{head}"
    libm = tuple(sorted(emitter.libm))
    return RoutineModule(name, text, libm, declaration, tuple(emitter.routines))


class CallingEmitter(ValueEmitter):
    """Emits calls too. Decoding in a format that is known only at run time is a routine."""

    def __init__(self, cpu: Cpu) -> None:
        super().__init__(cpu)
        self.routines: dict[RoutineModule, None] = {}
        """All that the code needs, each after those that it calls."""

    def compute(self, value: Value) -> LlvmValue:
        if value.op is Op.TABLE and len(value.args) > 1 and not self._inlines(value):
            self.call_outlined(call_of([value], {value}))
            return self.known[value]
        return super().compute(value)

    def call_outlined(self, call: Call) -> None:
        arguments = [self._argument(value) for value in call.arguments]
        places = [self._scratch(size_of(r.kind, r.lanes)) for r in call.results]
        self._call_routine(call.routine, [*arguments, *(f"ptr {place}" for place in places)])
        for result, place in zip(call.results, places, strict=True):
            text = place if result.lanes else self.let(f"load {type_of(result.kind)}, ptr {place}")
            self.known[result] = LlvmValue(text, bool(result.lanes))

    def _inlines(self, table: Value) -> bool:
        return not self.unlikely_arms

    def _argument(self, value: Value) -> str:
        return f"{passed_as(value)} {self._address(value) if value.lanes else self.loaded(value)}"

    def _call_routine(self, routine: Routine, arguments: Sequence[str]) -> None:
        module = module_of(routine, self.cpu)
        self.routines |= dict.fromkeys((*module.callees, module))
        self.definitions[module.name] = module.declaration
        self.lines.append(f"call void @{module.name}({', '.join(arguments)})")


class _RoutineEmitter(CallingEmitter):
    def __init__(self, routine: Routine, cpu: Cpu) -> None:
        super().__init__(cpu)
        self._results = routine.results

    def _inlines(self, table: Value) -> bool:
        return table in self._results


def passed_as(value: Value) -> str:
    return "ptr" if value.lanes else type_of(value.kind)
