"""Loading, running and dumping a state: the functions that applications are written with."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from enum import Enum
from functools import partial
from pathlib import Path

import numpy as np

from ipu_emu.api import run_state
from ipu_emu.core.data_checks import warn_unless_raw
from ipu_emu.core.driver import Runner
from ipu_emu.core.machine import Machine
from ipu_emu.core.stops import Stop, Stops
from ipu_emu.host.dtypes import DType, native_dtype
from ipu_emu.host.instruction_memory import program_of_cells
from ipu_emu.host.loading import read_program
from ipu_emu.ipu import EmulatorError
from ipu_emu.ipu_math import fp32_to_fp8_bytes
from ipu_emu.ipu_state import IpuState
from ipu_lang.binary.program import Program
from ipu_lang.files import write_whole
from ipu_lang.isa import Revision
from ipu_lang.records import record
from ipu_lang.source import StrPath

__all__ = [
    "DebugAction",
    "DebugCallback",
    "dump_xmem_to_binary",
    "load_binary_to_xmem",
    "load_fp32_as_fp8_to_xmem",
    "load_program",
    "load_program_from_binary",
    "run_test",
    "run_until_complete",
    "run_with_debug",
]


class DebugAction(Enum):
    CONTINUE = 1
    STEP = 2
    QUIT = 3


DebugCallback = Callable[[IpuState, int], DebugAction | None]
"""Takes the state and the number of the cycle under way. Any other answer means `CONTINUE`."""

_AT_BREAKS = Stops(breaks=True)


@record
class CallbackRunner:
    """The `runner` attribute of a debug callback that controls the whole run."""

    callback: DebugCallback
    """`functools.wraps` copies attributes, and a wrapper must still be called."""
    run: Callable[..., Stop]
    """Takes the state, the machine, `max_cycles`, and any keywords of a `functools.partial`."""


def run_test(
    *,
    inst_path: StrPath,
    setup: Callable[[IpuState], object] | None = None,
    teardown: Callable[[IpuState], object] | None = None,
    max_cycles: int = 1_000_000,
    debug_callback: DebugCallback | None = None,
    state: IpuState | None = None,
    elu_alpha: float | None = None,
) -> tuple[IpuState, int]:
    """Load a `.bin` or an `.asm`, set up, run and tear down. A fault skips `teardown`."""
    program = read_program(inst_path, state.isa if state else None)
    state = state or IpuState(isa=program.isa)
    state.set_activation_alphas(elu_alpha=elu_alpha)
    state.load(program)
    if setup:
        setup(state)
    if debug_callback:
        cycles = run_with_debug(state, debug_callback, max_cycles)
    else:
        cycles = run_until_complete(state, max_cycles)
    if teardown:
        teardown(state)
    return state, cycles


def run_until_complete(state: IpuState, max_cycles: int = 100_000) -> int:
    """Run from the program counter, ignoring breaks. Raises `EmulatorError`."""
    return _run(state, max_cycles, Machine.run)


def run_with_debug(
    state: IpuState, debug_callback: DebugCallback, max_cycles: int = 100_000
) -> int:
    """Run, calling back before a bundle that breaks, and after any other bundle while stepping."""
    given = debug_callback if isinstance(debug_callback, partial) else partial(debug_callback)
    runner = getattr(given.func, "runner", None)
    if isinstance(runner, CallbackRunner) and runner.callback is given.func and not given.args:
        return _run(state, max_cycles, partial(runner.run, state, **given.keywords))
    return _run(state, max_cycles, partial(_run_with_stops, partial(debug_callback, state)))


def _run(state: IpuState, max_cycles: int, default: Runner) -> int:
    result = run_state(state, max_cycles, default)
    if result.fault:
        raise EmulatorError.of(result.fault)
    return result.cycles


def _run_with_stops(ask: Callable[[int], object], machine: Machine, max_cycles: int) -> Stop:
    answer: object = DebugAction.CONTINUE
    while True:
        cycle, left = machine.cycles, max_cycles - machine.cycles
        stepping = answer is DebugAction.STEP
        stop = machine.run(min(left, 1) if stepping else left, _AT_BREAKS)
        if stop.reason == "break":
            answer = ask(machine.cycles)
            if answer is DebugAction.QUIT:
                return stop
            stop = machine.run(1, _AT_BREAKS, resume=True)
        elif stepping and machine.cycles > cycle:
            answer = ask(cycle)
            if answer is DebugAction.QUIT:
                machine.cycles = cycle  # a cycle counts only once its callback has let it
                return Stop("break")
        else:
            return stop
        if stop.reason not in ("limit", "halted"):
            return stop


def load_program(state: IpuState, instructions: Iterable[int | None] | Program) -> None:
    """Fill instruction memory from address 0. Later cells and the program counter stay."""
    if isinstance(instructions, Program):
        state.load(instructions)
    elif cells := list(instructions):
        state.load(program_of_cells(cells, state.isa))


def load_program_from_binary(state: IpuState, path: StrPath) -> None:
    """`load_program` from a `.bin`, a `.mem` or an `.asm`."""
    state.load(read_program(path, state.isa))


def load_binary_to_xmem(
    state: IpuState,
    path: StrPath,
    base_addr: int,
    chunk_size: int,
    max_chunks: int = 0,
    *,
    num_chunks: int | None = None,
) -> int:
    """Copy a file's whole chunks, or the first `max_chunks`, and return how many that was.

    `num_chunks` is another name for `max_chunks`.
    """
    if chunk_size <= 0:
        raise ValueError(f"chunk_size must be positive, not {chunk_size}")
    data = Path(path).read_bytes()
    warn_unless_raw(path, data)
    chunks, limit = len(data) // chunk_size, max_chunks if num_chunks is None else num_chunks
    if limit > 0:
        chunks = min(chunks, limit)
    state.xmem.write_address(base_addr, data[: chunks * chunk_size])
    return chunks


def load_fp32_as_fp8_to_xmem(
    state: IpuState, path: StrPath, base_addr: int, dtype: DType = DType.E4
) -> int:
    """Store one FP8 byte for each binary32 value of a file, and return how many that was.

    A machine whose own format has the same name as `dtype` gets that format's codes.
    """
    data = Path(path).read_bytes()
    warn_unless_raw(path, data)
    if len(data) % 4:
        raise ValueError(f"{path}: {len(data)} bytes are not a whole number of binary32 values")
    encode = partial(_fp8_codes, data, DType(dtype))
    codes = encode(state.machine.revision if state.isa else None)
    state.xmem.write_address(base_addr, codes)
    state._binding.encode_on_load(int(base_addr), len(codes), encode)
    return len(codes)


def _fp8_codes(floats: bytes, dtype: DType, revision: Revision | None) -> bytes:
    own = native_dtype(revision, dtype.mode) if revision else None
    return fp32_to_fp8_bytes(np.frombuffer(floats, "<f4"), own or dtype)


def dump_xmem_to_binary(
    state: IpuState, path: StrPath, base_addr: int, chunk_size: int, num_chunks: int
) -> int:
    """Replace a file with `num_chunks` chunks of XMEM, and return that number."""
    write_whole(path, state.xmem.read_address(base_addr, chunk_size * num_chunks))
    return num_chunks
