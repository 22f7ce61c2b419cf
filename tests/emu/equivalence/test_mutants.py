"""The checker never proves a mutant that differs on some data."""

import random
from dataclasses import replace

import numpy as np
import pytest

from ipu_emu.equivalence import images
from ipu_emu.equivalence.proof import prove
from ipu_emu.equivalence.witness import ConcreteRun, first_difference
from ipu_lang.isa import REVISIONS
from ipu_lang.isa.encoding import decode_slot, filler_bits, is_canonical
from tests.lang.optimizer.random_kernels import random_kernel
from tests.lang.optimizer.running import optimized, prepared

KEPT = ("r_mask", "r_acc")
MUTANTS = 12


def mutated(program, rng):
    """Flip a bit of an instruction, drop one, or swap a slot of two neighbouring bundles."""
    revision, words = program.revision, list(program.words)
    at, slot = rng.choice(
        [
            (at, slot)
            for at, word in enumerate(words[:-1])
            for slot in revision.slots
            if word & slot.bits.mask != filler_bits(revision, slot, at)
        ]
    )
    operands = decode_slot(revision, slot, words[at]).instruction.operands
    kind = rng.choice(["flip", "flip", "drop", "swap"])
    if kind == "flip":
        field = rng.choice(operands).field if operands else None
        low, high = (
            (field.low - slot.shift, field.high - slot.shift)
            if field
            else (slot.opcode.low, slot.opcode.high)
        )
        words[at] ^= 1 << rng.randint(low, high)
    elif kind == "drop":
        words[at] = words[at] & ~slot.bits.mask | filler_bits(revision, slot, at)
    else:
        change = (words[at] ^ words[at + 1]) & slot.bits.mask
        words[at] ^= change
        words[at + 1] ^= change
    if tuple(words) == program.words or not is_canonical(revision, words[at]):
        return mutated(program, rng)
    return replace(program, words=tuple(words), listing=None)


def run_on_garbage(machine, image):
    images.fill(machine, image, range(1100))
    rng = np.random.default_rng(image)
    for register in machine.revision.registers:
        if register.holds_data and not register.memory:
            lanes = machine.state.array(register.storage(machine.mode))
            lanes[:] = rng.uniform(0, 60, len(lanes))
    return ConcreteRun(machine, 5000)


@pytest.mark.parametrize("isa", REVISIONS)
@pytest.mark.parametrize(
    "seeds", [range(4), pytest.param(range(4, 16), marks=pytest.mark.slow)], ids=["sample", "rest"]
)
def test_a_proved_mutant_runs_like_its_source(isa, seeds, monkeypatch):
    monkeypatch.setattr("ipu_emu.equivalence.proof.MAX_CYCLES", 2000)
    proved, refused = map(sum, zip(*(check(seed, isa) for seed in seeds), strict=True))
    assert proved and refused


def check(seed, isa):
    """Return how many mutants of one kernel were proved, and how many were not."""
    kernel, rng = random_kernel(seed, isa), random.Random(seed)
    result = optimized(kernel.source, KEPT, may_alias=True)
    mode = rng.choice(list(REVISIONS[isa].modes))
    registers = kernel.registers(rng, mode)
    proved = 0
    for _ in range(MUTANTS):
        programs = (result.source, mutated(result.program, rng))
        machines = [prepared(program, mode, *registers) for program in programs]
        if prove(*machines, KEPT).holds:
            proved += 1
            a, b = (run_on_garbage(machine, proved % images.IMAGES) for machine in machines)
            assert bool(a.fault) == bool(b.fault)
            assert a.fault or first_difference(a, b, KEPT, None) is None
    return proved, MUTANTS - proved
