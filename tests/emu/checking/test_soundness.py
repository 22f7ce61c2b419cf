"""Where the checks find no undefined lane, what is undefined has no effect on what is stored."""

import random
from contextlib import suppress

import numpy as np
import pytest

from ipu_emu.checking import check_next_run
from ipu_emu.checking.instrument import output_layout
from ipu_emu.core.stops import Stops
from ipu_lang.isa import REVISIONS
from tests.emu.engines.random_programs import contents, random_machine, random_program, scramble

SETUPS = [
    *(("2026.03", "int8"), ("2026.03", "fp8_e4m3"), ("2026.08", "int8"), ("2026.08", "fp32")),
    *(("2026.10", "nx8"), ("2026.10", "fp32")),
]
SERIES = [
    ("interpreter", range(2)),
    pytest.param("interpreter", range(2, 8), marks=pytest.mark.slow),
    pytest.param("native", range(2), marks=pytest.mark.slow),
]
SIZE = 10
JUDGED = 1 << 19


def with_garbage(program, mode, engine, seed, garbage, outputs=()):
    """A machine of which some registers are undefined, and hold what `garbage` seeds."""
    machine = random_machine(seed, program, mode, engine)
    machine.loaded.add((0, len(machine.xmem) // 64, False))
    undefined = []
    for register in machine.revision.registers:
        if register.starts_undefined and not register.memory:
            # Lanes that an activation turns off are stored as they are, and count as defined.
            is_set = register.name == "post_aaq_reg" or random.Random(seed).random() < 0.3
            machine.view(register.name)[:] = bytes([is_set]) * len(machine.view(register.name))
            undefined += [] if is_set else [register.name]
    check_next_run(machine, outputs=outputs)
    for name in undefined:
        machine.view(name)[:] = bytes([garbage]) * len(machine.view(name))
    return machine


def outcomes(isa, mode, seed, engine):
    """For each store, whether it was found undefined, and whether the garbage changed it."""
    program = random_program(random.Random(f"{isa} {mode} {seed}"), REVISIONS[isa], mode, SIZE)
    first, second = (with_garbage(program, mode, engine, seed, byte) for byte in (0x23, 0x3C))
    for attempt in range(60):
        for machine in (first, second):
            machine.pc = attempt % SIZE
            scramble(machine, seed * 100 + attempt)
        if first.fault() or second.fault() or list(first.lr) != list(second.lr):
            continue
        stores = any(write.place.name == "xmem" for write in first.bundle().writes)
        for machine in (first, second):
            machine.run(1, Stops())
        if stores:
            flagged = any(f.code == "undefined-lane" for f in first.checker.findings)
            yield flagged, contents(first)["xmem"] != contents(second)["xmem"]
            if flagged:
                return


@pytest.mark.parametrize(("engine", "seeds"), SERIES)
@pytest.mark.parametrize(("isa", "mode"), SETUPS)
def test_garbage_changes_only_the_stores_that_are_reported(isa, mode, engine, seeds):
    seen = {outcome for seed in seeds for outcome in outcomes(isa, mode, seed, engine)}
    assert seen and (False, True) not in seen


def spoilt_elements(isa, mode, seed, engine):
    """After many stores and reloads: the elements that garbage changed, and those with a tag."""
    program = random_program(random.Random(f"{isa} {mode} {seed}"), REVISIONS[isa], mode, SIZE)
    judged = [np.arange(JUDGED)]
    first, second = (with_garbage(program, mode, engine, seed, b, judged) for b in (0x23, 0x3C))
    for attempt in range(80):
        for machine in (first, second):
            machine.pc = attempt % SIZE
            with suppress(ValueError):  # it cannot redraw an operand that is no LR or CR
                scramble(machine, seed * 1000 + attempt)
        if not (first.fault() or second.fault()) and (first.lr, first.cr) == (second.lr, second.cr):
            first.run(1)
            second.run(1)
    a, b = (np.frombuffer(m.xmem, f"u{m.mode.element.size}", JUDGED) for m in (first, second))
    tags = first.state.array(output_layout(first.setup).tags)[:JUDGED]
    first.checker.settle()
    assert tags.any() == any(f.code == "undefined-lane" for f in first.checker.findings)
    return a != b, tags != 0


@pytest.mark.parametrize(
    ("engine", "programs"),
    [
        ("interpreter", 1),
        pytest.param("interpreter", 3, marks=pytest.mark.slow),
        pytest.param("native", 1, marks=pytest.mark.slow),
    ],
)
@pytest.mark.parametrize(("isa", "mode"), SETUPS)
def test_garbage_that_goes_through_xmem_changes_only_undefined_outputs(isa, mode, engine, programs):
    for seed in range(60):
        changed, undefined = spoilt_elements(isa, mode, seed, engine)
        assert not (changed & ~undefined).any(), seed
        programs -= changed.any()
        if not programs:
            return
    pytest.fail("too few programs let garbage through")


@pytest.mark.parametrize(("isa", "mode"), SETUPS)
def test_checking_changes_nothing(isa, mode):
    program = random_program(random.Random(mode), REVISIONS[isa], mode, SIZE)
    plain, checked = (random_machine(0, program, mode, "interpreter") for _ in range(2))
    check_next_run(checked)
    for attempt in range(20):
        for machine in (plain, checked):
            machine.pc = attempt % SIZE
            scramble(machine, attempt)
        assert plain.run(20).fault == checked.run(20).fault
    assert contents(plain) == contents(checked) and np.count_nonzero(plain.runs) > 1
