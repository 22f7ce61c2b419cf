import zlib

import numpy as np
import pytest

import ipu_emu
import ipu_lang
from ipu_emu.checking import check_next_run
from ipu_emu.core.machine import Machine
from ipu_emu.core.scramble import scramble, scramble_unset, start_seed
from ipu_lang.isa import REVISIONS

STORE = "SET lr0 cr0;; ACTIVATE.EXACT identity cr15.L cr0 lr0;; HALT;;"


def test_the_garbage_is_drawn_in_the_order_of_the_reference():
    machine = Machine(REVISIONS["2026.10"])
    scramble(machine, start_seed("relu", "small", 1), keeps_mask=True)
    rng = np.random.default_rng(zlib.crc32(b"relu/small/kernel start 0.1"))
    assert list(machine.lr) == [rng.integers(0, 2**32) for _ in range(16)]
    sizes = [128, 128, 512, 512, 512, 2048, 2, 2, 2, 2, 2, 2, 512, 512, 128, 550, 128]
    drawn = [rng.bytes(size) for size in sizes]
    del drawn[14]  # `mem_bypass`, which this revision lacks
    names = "r r_wide_debug r_cyclic r_cyclic_wide_debug r_meta r_cyclic_meta r_acc mult_res"
    held = (machine.state.buffers[name] for name in (*names.split(), "aaq_lut", "r_mask"))
    assert b"".join(held) == b"".join(drawn)


@pytest.mark.parametrize("revision", REVISIONS.values(), ids=REVISIONS)
def test_only_the_crs_the_flags_the_mask_and_the_memories_are_spared(revision):
    for mode in revision.modes:
        machine, fresh = Machine(revision, mode), Machine(revision, mode)
        machine.view("r_mask")[0] = 0x55
        scramble(machine, 1)
        names = [register.name for register in revision.registers if not register.memory]
        same = {name for name in names if machine.view(name) == fresh.view(name)}
        assert same == {"cr", "r_mask", "flags"} & {*names}
        assert not any(machine.read(0, 4096))


def test_a_kept_mask_is_the_previous_kernels():
    machine = Machine(REVISIONS["2026.10"])
    scramble(machine, 1)
    machine.view("r_mask")[:] = mask = bytes(range(128))
    scramble(machine, 2, keeps_mask=True)
    assert machine.view("r_mask") == mask


def test_what_a_harness_has_set_is_spared():
    machine = Machine(REVISIONS["2026.08"])
    machine.set_lr(3, 7)
    machine.view("r_mask")[0] = 1
    scramble_unset(machine, 1)
    assert (machine.lr[3], machine.view("r_mask")[0]) == (7, 1)
    assert machine.lr[2] and any(machine.view("r_acc"))


def test_a_fault_names_the_lr_that_was_never_set():
    program = ipu_lang.assemble("INC lr3 1; LD.MULT r0 lr3 cr0;; HALT;;", "2026.10")
    assert ipu_emu.run(program).fault is None
    assert ipu_emu.run(program, lr={3: 0}, scramble=True).fault is None
    assert "nothing has set lr3" in ipu_emu.run(program, scramble=True).fault.problem


def test_the_checks_take_garbage_as_undefined():
    result = ipu_emu.run(ipu_lang.assemble(STORE, "2026.10"), "fp32", scramble=True, check=True)
    assert [finding.code for finding in result.findings] == ["undefined-lane"]


def test_each_start_makes_the_accumulator_undefined_again():
    machine = Machine(REVISIONS["2026.10"], "fp32")
    for seed, is_set in enumerate((True, False)):
        machine.load(ipu_lang.assemble(STORE, "2026.10"))
        machine.pc = 0
        scramble(machine, seed)
        if is_set:
            machine.view("r_acc")[:] = bytes(512)
        checker = check_next_run(machine)
        machine.run(10)
        assert bool(checker.findings) != is_set
