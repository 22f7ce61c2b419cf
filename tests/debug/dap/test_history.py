"""However a run gets to a cycle, its state there is that of a fresh run."""

import random

import numpy as np
import pytest

import ipu_lang
from ipu_debug.breakpoints.model import AddressLocation, Breakpoint, Breakpoints, watched
from ipu_debug.core.debugger import Debugger
from ipu_debug.core.events import finish
from ipu_debug.core.history import CheckpointBudget
from ipu_debug.run import Run
from ipu_emu.core.machine import Machine
from ipu_emu.core.stops import Stops
from ipu_emu.core.used_pages import used_pages
from ipu_emu.engines.lowering import PAGE_SIZE

# Each reads what it stored earlier, and its stores wander over many pages.
KERNELS = {
    "2026.03": """
top: incr lr1 1500; incr lr2 1;;
     ldr_cyclic_mult_reg lr3 cr0 lr0;;
     ldr_mult_reg r0 lr1 cr0; mult.ee r0 lr0 lr0 lr0; acc;;
     str_acc_reg lr1 cr0; add lr3 lr1 lr0;;
     blt lr2 lr4 top;;
     bkpt;;""",
    "2026.08": """
top: INCR_MOD_POW2 lr1 cr2 9; INC lr2 1; LDR_CYCLIC_MULT_REG lr3 cr0 lr0;;
     MULT.RC.VS lr0 0 lr0 cr15; ACC.ADD; INCR_MOD_POW2 lr3 cr1 7;;
     STR_ACC_REG lr1 cr0; BLT lr2 lr4 top;;
     INC lr5 1;;""",
    "2026.10": """
top: INC.MODP2 lr1 cr2 9; INC lr2 1; LD.MULT.CYCLIC lr3 cr0 lr0;;
     MULT.RC.VE lr0 cr1 0 lr0 cr15.L cr3.L; ACC.ADD; INC.MODP2 lr3 cr1 7;;
     ACTIVATE.QUANTIZE identity cr15.L cr3.L cr0 lr1; BLT.S lr2 lr4 top;;
     HALT;;""",
}
TURNS = 300
SPARING = CheckpointBudget(seconds=1e-9, checkpoints=3, pages=200)
"""A checkpoint after every slice, most of which are soon dropped."""


def machine_for(isa, engine="interpreter"):
    program = ipu_lang.assemble(KERNELS[isa], isa)
    machine = Machine(program.revision, engine=engine)
    machine.load(program)
    machine.write(0, np.random.default_rng(0).bytes(1 << 14))
    machine.set_lr(4, TURNS)
    machine.set_cr(2, 37)
    machine.set_cr(3, 0x0148)
    return machine


def state_of(machine):
    names = [register.name for register in machine.revision.registers]
    held = {name: bytes(machine.view(name)[: 1 << 19]) for name in names}
    return held | {"pc": machine.pc, "cycles": machine.cycles, "counters": machine.counters}


def fresh(isa, cycle, edits):
    machine = machine_for(isa)
    for when, address, byte in edits:
        if when <= cycle:
            machine.run(when - machine.cycles)
            machine.xmem[address] = byte
    machine.run(cycle - machine.cycles)
    return machine


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize("isa", KERNELS)
@pytest.mark.parametrize(
    ("seed", "engine"),
    [(0, "interpreter"), *(slow(seed, e) for seed in (1, 2, 3) for e in ("interpreter", "native"))],
)
def test_any_walk_equals_a_fresh_run(isa, seed, engine):
    rng, machine, edits = random.Random(seed), machine_for(isa, engine), []
    breakpoints = Breakpoints(caught={"halt", "fault"})
    debugger = Debugger(Run(machine), breakpoints, print, allowance=SPARING)
    names = debugger.names()
    stops = [
        Breakpoint.of(AddressLocation(1), "lr2 % 41 == 0"),
        Breakpoint.of(AddressLocation(2), hits="% 59"),
        Breakpoint.of(watched("", names.state("xmem[9000:9400]"))),
    ]
    breakpoints.replace((), stops)
    moves = [
        *[debugger.step_bundle, debugger.step_back] * 3,
        *[debugger.resume, debugger.reverse],
        *[lambda: debugger.go_to(rng.randrange(3 * TURNS))] * 2,
        lambda: debugger.back_to_write("", names.state(str(rng.randrange(1 << 16)))),
    ]
    for _ in range(40):
        before, move = machine.cycles, rng.choice(moves)
        if rng.random() < 0.1:
            address, byte = rng.randrange(1 << 14), rng.randrange(256)
            debugger.assign(f"xmem[{address}]", str(byte), names)
            edits = [edit for edit in edits if edit[0] <= before] + [(before, address, byte)]
        elif rng.random() < 0.03:
            debugger.restart()
            edits = []
        else:
            finish(move())
            if 0 < before < 3 * TURNS and move in (debugger.step_bundle, debugger.step_back):
                assert machine.cycles - before == (1 if move == debugger.step_bundle else -1)
        assert state_of(machine) == state_of(fresh(isa, machine.cycles, edits))


def test_steps_back_far_from_any_checkpoint():
    machine = machine_for("2026.08")
    machine.set_lr(4, 2000)
    debugger = Debugger(
        Run(machine), Breakpoints(), print, allowance=CheckpointBudget(seconds=1000)
    )
    finish(debugger.go_to(3000))
    for cycle in (2999, 2998):
        finish(debugger.step_back())
        expected = machine_for("2026.08")
        expected.set_lr(4, 2000)
        expected.run(cycle)
        assert state_of(machine) == state_of(expected)
    assert debugger.history.checkpoint_before(machine.cycles) > 2500


def test_a_fault_is_met_even_if_a_checkpoint_falls_on_it():
    machine = machine_for("2026.08")
    machine.set_lr(3, 16383)
    machine.load(ipu_lang.assemble("INC lr3 1;; STR_ACC_REG lr3 cr0;;", "2026.08"))
    debugger = Debugger(Run(machine), Breakpoints(), print, allowance=SPARING)
    assert finish(debugger.resume()).cause == "xmem-range"


@pytest.mark.parametrize("engine", ["interpreter", slow("native")])
@pytest.mark.parametrize("watched_text", ["r_acc[77]", "r_cyclic[255:257]", "xmem[:9000:4000]"])
def test_a_guarded_watch_stops_where_the_machines_own_would(engine, watched_text):
    source = """
    top: INC lr1 3; ADD lr2 lr2 cr2; AGG.SUM lr2 cr15; STR_ACC_REG lr1 cr0;;
         INCR_MOD_POW2 lr3 cr15 9; LDR_CYCLIC_MULT_REG lr0 cr0 lr3; BLT lr1 lr4 top;;"""
    plain, debugged = machine_for("2026.08"), machine_for("2026.08", engine)
    for machine in (plain, debugged):
        machine.load(ipu_lang.assemble(source, "2026.08"))
        machine.set_lr(4, 800)
    debugger = Debugger(Run(debugged), Breakpoints(), print)
    cells = debugger.names().state(watched_text)
    debugger.breakpoints.replace((), [Breakpoint.of(watched("", cells))])
    stops = Stops(watches=cells.watches())
    expected = [plain.cycles for _ in iter(lambda: plain.run(9999, stops).writer, None)]
    assert [debugged.cycles for _ in iter(lambda: finish(debugger.resume()), None)] == expected
    assert len(expected) > 1


def test_checkpoints_hold_only_changed_pages_and_stay_within_their_allowance():
    machine = machine_for("2026.08")
    machine.set_lr(4, 3000)
    debugger = Debugger(Run(machine), Breakpoints(), print, allowance=SPARING)
    assert debugger.history.size == 4 * PAGE_SIZE
    sizes = [debugger.history.size for _ in debugger.resume()]
    assert len(sizes) > 30 and max(sizes) <= (4 + 3 * 17) * PAGE_SIZE


@pytest.mark.parametrize("isa", KERNELS)
def test_the_pages_in_use_are_found(isa):
    machine = machine_for(isa)
    last = len(machine.xmem) // PAGE_SIZE - 1
    machine.write(9 * PAGE_SIZE, bytes(10))
    machine.xmem[-1] = 1
    assert used_pages(machine.xmem) == [0, 1, 2, 3, last]
    unaligned = memoryview(bytearray(8 + 3 * PAGE_SIZE))[8:]
    unaligned[PAGE_SIZE] = 1
    assert used_pages(unaligned) == [1]
