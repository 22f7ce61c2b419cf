"""A compiled loop that calls one routine on each row of some arrays."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence

from ipu_emu.engines.llvm.cpu import target_cpu
from ipu_emu.engines.llvm.object_files import compiled, link
from ipu_emu.engines.llvm.outlining import Routine
from ipu_emu.engines.llvm.routines import FunctionModule, module_of
from ipu_emu.engines.llvm.syntax import size_of
from ipu_emu.engines.numpy.ops import Array


class RowLoop:
    """The routine's parameters must all be vectors."""

    def __init__(self, routine: Routine) -> None:
        cpu, values = target_cpu(), (*routine.parameters, *routine.results)
        module = module_of(routine, cpu)
        arrays = "".join(f", ptr %array{index}" for index in range(len(values)))
        rows = ", ".join(f"ptr %row{index}" for index in range(len(values)))
        addresses = "\n".join(
            f"%row{index} = getelementptr [{size_of(value.kind, value.lanes)} x i8], "
            f"ptr %array{index}, i64 %i"
            for index, value in enumerate(values)
        )
        text = f"""
{module.declaration}
define void @run(i64 %count{arrays}) nounwind {{
entry:
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  {addresses}
  call void @{module.name}({rows})
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %count
  br i1 %more, label %loop, label %done
done:
  ret void
}}"""
        routines = [compiled(needed, cpu) for needed in (*module.callees, module)]
        self._code = link(compiled(FunctionModule("run", text), cpu), routines, cpu)
        signature = ctypes.CFUNCTYPE(None, ctypes.c_int64, *[ctypes.c_void_p] * len(values))
        self._function = signature(self._code.address)

    def __call__(self, arrays: Sequence[Array]) -> None:
        """Each array is contiguous, and has the same number of rows, at least one."""
        self._function(len(arrays[0]), *(array.ctypes.data for array in arrays))
