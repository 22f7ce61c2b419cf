"""The time to translate large programs, with and without the disk cache, and to encode NX8."""

from __future__ import annotations

import random
import tempfile
from collections.abc import Iterator

import numpy as np

import ipu_lang
from benchmarks.processes import best, in_new_process, timed, use_cache
from ipu_emu import nx8
from ipu_emu.core.machine import Machine

Row = tuple[str, str, str]

BUNDLES = 60
LOOP_BUNDLES, LOOP_CYCLES = 1000, 2_000_000


def rows() -> Iterator[Row]:
    for count in (BUNDLES, 10 * BUNDLES):
        in_nx8, in_fp32 = (best(_translation, mode, count) for mode in ("nx8", "fp32"))
        yield (
            f"translating {count} bundles that multiply and store, NX8 against fp32",
            f"{in_nx8 / in_fp32:.1f} x ({1e3 * in_nx8 / count:.1f} ms each)",
            "2 x, 20 ms",
        )
    with tempfile.TemporaryDirectory() as cache:
        first, second = (in_new_process(_with_cache, cache) for _ in range(2))
    measure = f"translating {BUNDLES} of them in a second process, against the first"
    yield measure, f"{second / first:.2f}", "0.1"
    auto, interpreter = (in_new_process(_hot_loop, engine) for engine in ("auto", "interpreter"))
    measure = "a loop of 1,000 bundles for 2M cycles, `auto` against the interpreter"
    yield measure, f"{interpreter / auto:.1f} x as fast", "1 x"
    for format in ("e4", "dynamic"):
        ratio = in_new_process(_encoding, format)
        yield f"`nx8.encode` as `{format}`, against a copy of the floats", f"{ratio:.1f} x", "50 x"


def _machine(mode: str, count: int, engine: str, *, stores: bool) -> Machine:
    """Load a loop of bundles that all differ."""
    choose, bundles = random.Random(0).choice, []
    for i in range(count):
        index, row, how = f"lr{1 + i % 3}", f"lr{4 + i % 2}", ("ADD", "MAX", "ADD.FIRST", "SUB")
        store = f"; ACTIVATE.QUANTIZE relu cr15.L cr15.H cr3 {row}" if stores else ""
        bundles.append(
            f"INC {index} {1 + i % 5}; LD.MULT.CYCLIC {row} cr2 lr0; "
            f"MULT.RC.VE {index} lr{6 + i % 7} {i % 8} lr0 cr15.L cr15.H; "
            f"ACC.{choose(how)}{store};;"
        )
    program = ipu_lang.assemble("\n".join(["top:", *bundles, "B top;; HALT;;"]), "2026.10")
    machine = Machine(program.revision, mode, engine)
    machine.load(program)
    machine.set_cr(3, 9)
    machine.set_cr(15, 0x01481080)
    return machine


def _translation(mode: str, count: int) -> float:
    from ipu_emu.engines.compilation_unit import CompilationUnit
    from ipu_emu.engines.llvm.jit import Translation
    from ipu_emu.engines.lowering import Hooks

    machine = _machine(mode, count, "native", stores=True)
    code = CompilationUnit(machine.setup, machine.words, Hooks())
    return timed(lambda: Translation(code, range(count + 1)))


def _with_cache(cache: str) -> float:
    use_cache(cache)
    return _translation("nx8", BUNDLES)


def _hot_loop(engine: str) -> float:
    machine = _machine("fp32", LOOP_BUNDLES, engine, stores=False)
    return timed(lambda: machine.run(LOOP_CYCLES))


def _encoding(format: str) -> float:
    floats = np.random.default_rng(0).standard_normal((100_000, 128), np.float32)
    encoding = min(timed(lambda: nx8.encode(floats, format)) for _ in range(5))
    return encoding / min(timed(floats.copy) for _ in range(5))
