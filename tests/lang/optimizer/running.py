"""Running a kernel before and after optimization, on seeded memory."""

from functools import cache
from typing import NamedTuple

import numpy as np

import ipu_lang
from ipu_emu.core.machine import Machine
from ipu_emu.equivalence.proof import prove
from ipu_lang.optimizer.api import optimize
from ipu_lang.optimizer.options import Options

SEEDED = 2 << 20


class Ending(NamedTuple):
    reason: str
    cycles: int
    loads: int
    observed: tuple
    """All that the optimizer promises to preserve."""


def optimized(source, keep=(), may_alias=False, **settings):
    """Optimize text, and check that the printed result assembles to the same words."""
    result = optimize(ipu_lang.assemble(source, **settings), Options(keep, may_alias))
    assert ipu_lang.assemble(result.assembly.text).words == result.program.words
    return result


def prepared(program, mode, cr, lr=None):
    machine = Machine(program.revision, mode, "interpreter")
    machine.load(program)
    for index, value in cr.items():
        machine.set_cr(index, value)
    for index, value in (lr or {}).items():
        machine.set_lr(index, value)
    return machine


def run(program, mode, cr, lr=None, keep=(), max_cycles=20_000):
    machine = prepared(program, mode, cr, lr)
    machine.write(0, _image(machine.mode.element.is_float))
    names = ["r_mask", *keep]
    if machine.mode.scaled:
        np.frombuffer(machine.view("xmem_meta"), np.uint16)[:] = 120
        names.append("xmem_meta")
    machine.records_pages = True
    stop = machine.run(max_cycles)
    pages = {
        page: machine.read(page << 12, 1 << 12) for page in machine.take_written_pages()["xmem"]
    }
    observed = pages, machine.flags, [bytes(machine.view(name)) for name in names]
    return Ending(stop.reason, machine.cycles, machine.counters["xmem_reads"], observed)


def compare(result, mode, cr, lr=None):
    """Return both endings, which must agree if the source halts."""
    before, after = (
        run(program, mode, cr, lr, result.options.keep)
        for program in (result.source, result.program)
    )
    if before.reason == "halted":
        assert after.reason == "halted"
        assert after.observed == before.observed
        assert after.cycles <= before.cycles
        assert after.loads <= before.loads
        assert_proved(result, mode, cr, lr)
    return before, after


def assert_proved(result, mode, cr, lr):
    """The checker must prove the result, which may load and store only what the source does."""
    machines = (prepared(program, mode, cr, lr) for program in (result.source, result.program))
    proof = prove(*machines, ("r_mask", *result.options.keep))
    source, new = proof.runs
    # A dead instruction goes, and with it any fault that it could have on other data.
    assert proof.holds or ("faults" in proof.obstacle and new.checks < source.checks), (
        proof.obstacle
    )
    assert {load.start for load in new.loads} <= {load.start for load in source.loads}
    assert {store.start for _, store in new.stores} == {store.start for _, store in source.stores}


@cache
def _image(is_float):
    rng = np.random.default_rng(0)
    if is_float:
        return rng.standard_normal(SEEDED // 4, np.float32).tobytes()
    return rng.integers(0, 100, SEEDED, np.uint8).tobytes()
