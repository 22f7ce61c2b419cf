"""The engines give the same bits on random programs, however a run is cut up."""

import random

import numpy as np
import pytest

import ipu_emu
import ipu_lang
from ipu_emu import nx8
from ipu_emu.core.machine import Machine
from ipu_emu.core.stops import NO_STOPS, Stops
from ipu_emu.engines import tiering
from ipu_emu.engines.llvm import outlining, region
from ipu_emu.engines.llvm.syntax import size_of
from ipu_lang.isa import REVISIONS
from ipu_lang.isa.values import BOOL, MASK
from ipu_lang.project import RowFormat
from tests.conformance.cases import all_cases, name_of
from tests.conformance.test_execute import check_case
from tests.emu.engines.random_programs import contents, random_machine, random_program, scramble

SETUPS = [(name, mode) for name, revision in REVISIONS.items() for mode in revision.modes]
SIZE = 8


def run_in_pieces(machine, cycles, rng, stops):
    end = machine.cycles + cycles
    while True:
        machine.engine = rng.choice(["native", "native", "native", "interpreter"])
        stop = machine.run(rng.randint(0, end - machine.cycles), stops, resume=True)
        if stop.reason in ("halted", "fault") or machine.cycles == end:
            return stop


def compare_engines(isa, mode, seed):
    """Returns how many of the bundles ran."""
    rng = random.Random(f"{isa} {mode} {seed}")
    program = random_program(rng, REVISIONS[isa], mode, SIZE)
    plain, switching = (random_machine(seed, program, mode, "interpreter") for _ in range(2))
    stops = NO_STOPS
    if rng.random() < 0.4:
        watches = (switching.watch("xmem", 0, 4096), switching.watch("r_acc", 8, 4))
        stops = Stops(frozenset({rng.randrange(SIZE)}), breaks=True, watches=watches)
        switching.records_pages = True
    for attempt in range(24):
        for machine in (plain, switching):
            machine.pc = attempt % SIZE
            scramble(machine, seed * 100 + attempt)
        expected = plain.run(40)
        actual = run_in_pieces(switching, 40, rng, stops)
        assert actual.fault == expected.fault
        assert contents(switching) == contents(plain)
    return sum(map(bool, plain.runs[:SIZE]))


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 6))]
)
@pytest.mark.parametrize(("isa", "mode"), SETUPS)
def test_engines_agree(isa, mode, seed):
    assert compare_engines(isa, mode, seed) >= SIZE // 2


@pytest.mark.slow
@pytest.mark.parametrize(("isa", "mode"), SETUPS)
def test_engines_agree_on_the_baseline_cpu(isa, mode, monkeypatch):
    monkeypatch.setenv("IPU_NATIVE_CPU", "baseline")
    tiering.forget_translations()
    assert compare_engines(isa, mode, seed=0) >= SIZE // 2
    tiering.forget_translations()


@pytest.mark.parametrize("seed", [6, *(pytest.param(n, marks=pytest.mark.slow) for n in (7, 8))])
@pytest.mark.parametrize(("isa", "mode"), SETUPS)
def test_engines_agree_when_compiled_as_a_large_program(isa, mode, seed, monkeypatch):
    monkeypatch.setattr(outlining, "_INLINE_BUDGET", 0)
    monkeypatch.setattr(region, "_MANY_CALLERS", 0)
    assert compare_engines(isa, mode, seed) >= SIZE // 2


@pytest.mark.parametrize("mode", ["fp32", "nx8"])
def test_what_an_inner_loop_hoists_follows_the_outer_loop(mode):
    program = ipu_lang.assemble(
        """LD.MULT r0 lr0 cr0; SUB lr3 lr0 cr1;;
        outer: SET lr1 cr0; LD.MULT.CYCLIC lr2 cr1 lr0;;
        inner: INC lr1 1; MULT.RC.VE lr2 lr3 0 lr3 cr15.L cr2.L; ACC.ADD; BLT.S lr1 cr3.L inner;;
        INC lr2 1; INC lr3 1; BLT.S lr2 cr3.L outer;;
        HALT;;"""
    )
    codes, meta = nx8.encode(floats := np.random.default_rng(0).random((8, 128), np.float32))
    data = {"xmem": {0: floats}}
    if mode == "nx8":
        data = {"xmem": {0: codes}, "xmem_meta": dict(enumerate(meta))}
    interpreted, native = (
        ipu_emu.run(program, mode=mode, cr={2: 0x0148, 3: 4}, engine=engine, **data).state
        for engine in ("interpreter", "native")
    )
    assert native.register("r_acc") == interpreted.register("r_acc") != bytes(512)


@pytest.mark.parametrize("qf", [0x0148, 0x0168, RowFormat.named("dynamic").qf])
def test_a_row_that_an_inner_loop_decodes_once_follows_the_outer_loop(qf):
    program = ipu_lang.assemble(
        """outer: SET lr1 cr0; LD.MULT r0 lr2 cr0;;
        LD.MULT r1 lr2 cr1;;
        inner: LD.MULT.CYCLIC lr1 cr0 lr0; MULT.RC.VV lr0 r0 0 lr0 cr15.L cr2.L; ACC.ADD;;
        INC lr1 1; MULT.RC.VV lr0 r1 0 lr0 cr15.L cr2.L; ACC.SUB; BLT.S lr1 cr3.L inner;;
        INC lr2 1; BLT.S lr2 cr3.L outer;;
        HALT;;"""
    )
    rng = np.random.default_rng(0)
    codes, meta = rng.integers(256, size=(8, 128), dtype=np.uint8), rng.integers(120, 130, 8)
    data = {"xmem": {0: codes}, "xmem_meta": dict(enumerate(meta.tolist()))}
    interpreted, native = (
        ipu_emu.run(program, mode="nx8", cr={2: qf, 3: 4}, engine=engine, **data).state
        for engine in ("interpreter", "native")
    )
    assert contents(interpreted.machine) == contents(native.machine)


def test_a_mask_that_is_passed_to_a_routine_has_room_on_the_stack():
    case = next(c for c in all_cases("execute") if name_of(c) == "2026.10/agg/no_lanes/nx8")
    check_case(case, "native")
    assert size_of(BOOL, 128) == size_of(MASK) == 16


@pytest.mark.parametrize("instruction", ["ACC.ADD.FIRST", "ACC.SUB.FIRST", "ACC.MAX.FIRST"])
@pytest.mark.parametrize("number", [1.0, np.inf, np.nan])
def test_flags_that_a_whole_region_cannot_change_are_hoisted(instruction, number):
    machines = [Machine(REVISIONS["2026.10"], "fp32", e) for e in ("interpreter", "native")]
    for machine in machines:
        machine.load(ipu_lang.assemble(f"{instruction};; AGG.SUM.FIRST lr0 cr15.L;; HALT;;"))
        machine.state.array(machine.storage("mult_res"))[7] = number
        assert machine.run(10).reason == "halted"
    assert contents(machines[0]) == contents(machines[1])
