"""Seeded machines with random programs and random contents."""

import random

import numpy as np

from ipu_emu.core import faults
from ipu_emu.core.machine import Machine
from ipu_lang.binary.program import Program
from ipu_lang.isa.encoding import Operation, encode

IMAGE_SIZE = 1 << 18

# Values that are legal, or nearly so, as rows, ring indices, dstructures and formats.
SMALL = [0, 0, 0, 1, 2, 3, 5, 64, 127, 128, 128, 256, 384, 450, -1, -2]
FORMATS = [0x1080, 0x2140, 0x1460, 0x3A11, 0x0148, 0x1108, 0x0036, 0x0178]
SPECIALS = [0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan, 1e-42, 3e38, 0.5, 1.5, -2.5, 25.0]


def random_word(rng, revision, address, size):
    operations = []
    for slot in revision.slots:
        choices = [i for i in revision.instructions if i.slot == slot.kind and not i.refused_in]
        if rng.random() < 0.6:
            instruction = rng.choice(choices)
            codes = tuple(random_code(rng, operand, size) for operand in instruction.operands)
            operations.append(Operation(slot, instruction, codes))
    return encode(revision, operations, address)


def random_code(rng, operand, size):
    kind = operand.type
    if kind.is_target:
        return rng.randrange(size)
    if kind.numbers and (not kind.names or rng.random() < 0.7):
        return operand.encode(rng.choice([n for n in SMALL if n in kind.numbers]))
    return rng.choice(list(kind.names))


def runnable_word(rng, probe, address, size):
    """Most random bundles fault whatever the registers hold, which would compare little else."""
    while True:
        word = random_word(rng, probe.revision, address, size)
        probe.load(Program(probe.revision, (word,)))
        scramble(probe, rng.random())
        if probe.fault() is None:
            return word


def random_program(rng, revision, mode, size):
    """Mostly words that the assembler could write, and some that it could not."""
    probe = Machine(revision, mode)
    words = [runnable_word(rng, probe, address, size) for address in range(size)]
    while True:
        damaged = list(words)
        damaged[rng.randrange(size)] = rng.getrandbits(revision.word_bits)
        damaged[rng.randrange(size)] ^= 1 << rng.randrange(revision.word_bits)
        probe.load(program := Program(revision, tuple(damaged)))
        if faults.refusal(probe) is None:
            return program


def random_machine(seed, program, mode, engine):
    machine, generator = Machine(program.revision, mode, engine), np.random.default_rng(seed)
    machine.load(program)
    if machine.mode.element.is_float:
        image = generator.standard_normal(IMAGE_SIZE // 4, np.float32)
        image[generator.integers(0, len(image), 200)] = generator.choice(SPECIALS, 200)
    else:
        image = generator.integers(0, 256, IMAGE_SIZE, np.uint8)
    machine.write(0, image)
    if "xmem_meta" in machine.revision.places:
        scales = generator.choice(
            [0, 1, 120, 127, 130, 254, 255], 16384, p=[0.01] * 2 + [0.32] * 3 + [0.01] * 2
        )
        np.asarray(machine.view("xmem_meta").cast("H"))[:] = scales + 256 * (np.arange(16384) % 2)
    scramble(machine, seed)
    return machine


def scramble(machine, seed):
    """New LRs and CRs: the first of some tries under which the next bundle does not fault."""
    rng, revision = random.Random(seed), machine.revision
    free = [i for i in range(16) if i not in revision.fixed_crs and i != revision.mode_cr]

    def redraw(name):
        index = int(name[2:].split(".")[0])
        if name.startswith("lr"):
            machine.set_lr(index, rng.choice(SMALL))
        elif name.startswith("cr") and index in free:
            packed = rng.choice(FORMATS) << 16 | rng.choice(FORMATS)
            machine.set_cr(index, rng.choice([*SMALL, 0x280, 0x2840, 0x147F10, *[packed] * 12]))

    for index in range(16):
        redraw(f"lr{index}")
        redraw(f"cr{index}")
    for _ in range(30):
        fault = machine.fault()
        if fault is None or not fault.operands:
            return
        redraw(rng.choice(list(fault.operands)))


def contents(machine):
    """All that two machines must agree on."""
    names = [register.name for register in machine.revision.registers]
    state = {name: machine.view(name)[: 2 * IMAGE_SIZE].tobytes() for name in names}
    return state | {"pc": machine.pc, "cycles": machine.cycles, "runs": machine.runs.tobytes()}
