"""The IPU emulator: `run` for one call, and the host API that applications are written with.

PYTEST_DONT_REWRITE: pytest would warn that the debugger has imported this before it.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from ipu_emu.host import app_finder, former_modules

if TYPE_CHECKING:
    from ipu_emu.api import Result, run
    from ipu_emu.core.faults import Fault
    from ipu_emu.debug_cli import (
        DebugCLI,
        debug_prompt,
        disassemble_current,
        print_all_registers,
        save_state_json,
        state_to_json_dict,
    )
    from ipu_emu.emulator import (
        DebugAction,
        DebugCallback,
        dump_xmem_to_binary,
        load_binary_to_xmem,
        load_fp32_as_fp8_to_xmem,
        load_program,
        load_program_from_binary,
        run_test,
        run_until_complete,
        run_with_debug,
    )
    from ipu_emu.execute import (
        BreakResult,
        decode_instruction_word,
        execute_next_instruction,
        load_binary_instructions,
    )
    from ipu_emu.ipu import EmulatorError
    from ipu_emu.ipu_math import DType, fp8_bytes_to_fp32, fp32_to_fp8_bytes, ipu_add, ipu_mult
    from ipu_emu.ipu_state import IpuState, WideVectorArithmetic
    from ipu_emu.regfile import RegFile
    from ipu_emu.xmem import XMem

__all__ = [
    "BreakResult",
    "DType",
    "DebugAction",
    "DebugCLI",
    "DebugCallback",
    "EmulatorError",
    "Fault",
    "IpuState",
    "RegFile",
    "Result",
    "WideVectorArithmetic",
    "XMem",
    "debug_prompt",
    "decode_instruction_word",
    "disassemble_current",
    "dump_xmem_to_binary",
    "execute_next_instruction",
    "fp8_bytes_to_fp32",
    "fp32_to_fp8_bytes",
    "ipu_add",
    "ipu_mult",
    "load_binary_instructions",
    "load_binary_to_xmem",
    "load_fp32_as_fp8_to_xmem",
    "load_program",
    "load_program_from_binary",
    "print_all_registers",
    "run",
    "run_test",
    "run_until_complete",
    "run_with_debug",
    "save_state_json",
    "state_to_json_dict",
]

# Searched in this order on first use, so that nobody waits for a part that they do not need.
_MODULES = ("api", "ipu_state", "ipu_math", "execute", "emulator", "debug_cli")
# The reference imports these with the package, so `import ipu_emu` is all that their users write.
_HOST_MODULES = (*_MODULES[1:], "ipu", "ipu_config", "regfile", "stats", "xmem")

app_finder.install()
former_modules.install()


def __getattr__(name: str) -> object:
    for module in _MODULES if name in __all__ else ():
        if name in (names := vars(import_module(f"{__name__}.{module}"))):
            return names[name]
    if name in _HOST_MODULES:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
