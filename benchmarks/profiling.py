"""What profiling adds to a native run of a loop that stores in every cycle."""

from __future__ import annotations

import time
from contextlib import AbstractContextManager, nullcontext

import ipu_emu
import ipu_lang
from ipu_emu.profiling import recording

CYCLES = 10_000_000
LOOP = """
top: INC lr1 1; INCR_MOD_POW2 lr2 cr1 6; LDR_CYCLIC_MULT_REG lr2 cr0 lr0;
     MULT.RC.VE lr0 cr1 0 lr0 cr15; ACC.ADD; STR_ACC_REG lr2 cr3; BLT lr1 cr2 top;;
     BKPT;;
"""


def rows() -> list[tuple[str, str, str]]:
    pairs = [(_seconds(recording()), _seconds(nullcontext())) for _ in range(5)]
    profiled, plain = map(min, zip(*pairs, strict=True))
    ratio = profiled / plain
    return [("profiled run, against a plain native run", f"{ratio:.2f} times", "native speed")]


def _seconds(context: AbstractContextManager[object]) -> float:
    program, start = ipu_lang.assemble(LOOP), time.process_time()
    with context:
        result = ipu_emu.run(program, "fp32", cr={2: CYCLES, 3: 1024}, engine="native")
    assert result.fault is None
    return time.process_time() - start


if __name__ == "__main__":
    for row in rows():
        print("{:<50}{:>14}{:>14}".format(*row))
