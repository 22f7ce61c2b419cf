"""What profiling adds to a native run of a loop that stores in every cycle, and --precision."""

from __future__ import annotations

import time
from contextlib import AbstractContextManager, nullcontext

import numpy as np

import ipu_emu
import ipu_lang
from ipu_emu import nx8
from ipu_emu.core.driver import installed
from ipu_emu.profiling import recording
from ipu_emu.profiling.precision.recorder import PrecisionRecorder
from ipu_lang.project import Case

CYCLES = 10_000_000
LOOP = """
top: INC lr1 1; INCR_MOD_POW2 lr2 cr1 6; LDR_CYCLIC_MULT_REG lr2 cr0 lr0;
     MULT.RC.VE lr0 cr1 0 lr0 cr15; ACC.ADD; STR_ACC_REG lr2 cr3; BLT lr1 cr2 top;;
     BKPT;;
"""
NX8_LOOP = """
     LD.MULT.CYCLIC lr0 cr0 lr0;;
top: INC lr1 1; MULT.RC.VS lr0 0 lr0 cr15.L cr15.H; ACC.ADD.FIRST;
     ACTIVATE.QUANTIZE identity cr15.L cr15.H cr1 lr0; BLT.S lr1 cr2 top;;
     HALT;;
"""


def rows() -> list[tuple[str, str, str]]:
    pairs = [(_seconds(recording()), _seconds(nullcontext())) for _ in range(5)]
    profiled, plain = map(min, zip(*pairs, strict=True))
    ratio = profiled / plain
    return [
        ("profiled run, against a plain native run", f"{ratio:.2f} times", "native speed"),
        *((f"--precision, {n:,} stores", _per_store(n), "") for n in (10_000, 100_000)),
    ]


def _per_store(stores: int) -> str:
    program, recorder = ipu_lang.assemble(NX8_LOOP), PrecisionRecorder(Case())
    codes, meta = nx8.encode(np.random.default_rng(0).standard_normal(128))
    start = time.process_time()
    with installed(recorder.driver):
        crs = {2: stores, 15: 0x0148_1080}
        result = ipu_emu.run(program, cr=crs, xmem={0: codes}, xmem_meta={0: int(meta)})
    assert result.fault is None
    return f"{(time.process_time() - start) / stores * 1e6:.0f} us each"


def _seconds(context: AbstractContextManager[object]) -> float:
    program, start = ipu_lang.assemble(LOOP), time.process_time()
    with context:
        result = ipu_emu.run(program, "fp32", cr={2: CYCLES, 3: 1024}, engine="native")
    assert result.fault is None
    return time.process_time() - start


if __name__ == "__main__":
    for row in rows():
        print("{:<50}{:>14}{:>14}".format(*row))
