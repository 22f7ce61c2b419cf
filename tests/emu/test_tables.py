import copy
import pickle

import numpy as np
import pytest

import ipu_emu
import ipu_lang
from ipu_emu.core.machine import Machine
from ipu_emu.equivalence.checker import compare, with_program
from ipu_lang.optimizer.api import optimize

COPY = """
    SET lr0 cr0;;
    SET lr1 cr0;;
next:
    LD.MULT r0 lr0 cr2;;
    MULT.VE lr1 cr1 0 lr1 cr15.L cr5.L;;
    ACC.ADD.FIRST;;
    ACTIVATE.QUANTIZE identity cr15.L cr5.L cr3 lr0;;
    INC lr0 1;;
    BLT.S lr0 cr4 next;;
    HALT;;
"""
ROWS = 40
TABLES = {7: (100, ROWS), 1: (200, ROWS)}
CRS = {2: 7, 3: 1, 4: ROWS, 5: 0x148}
X = np.arange(ROWS * 128, dtype=np.float32)

engines = pytest.mark.parametrize("engine", ["interpreter", "native"])


@pytest.fixture(scope="module")
def program():
    return ipu_lang.assemble(COPY, "2026.10")


def run(program, tables=TABLES, cr=(), **settings):
    return ipu_emu.run(
        program, "fp32", CRS | dict(cr), xmem={100 * 512: X}, tables=tables, **settings
    )


def machine_for(program, mode="fp32"):
    machine = Machine(program.revision, mode)
    machine.load(program)
    machine.bind_tables(TABLES)
    for index, value in CRS.items():
        machine.set_cr(index, value)
    return machine


@engines
def test_a_kernel_gives_the_same_rows_and_cycles_as_with_flat_rows(program, engine):
    tabled = run(program, engine=engine, check=True, scramble=True)
    flat = run(program, None, {2: 100, 3: 200}, engine=engine)
    assert (tabled.fault, tabled.findings, tabled.cycles) == (None, (), flat.cycles)
    assert tabled.state.machine.read(200 * 512, X.nbytes) == X.tobytes()
    assert (tabled.state.tables, flat.state.tables) == (TABLES, None)


@engines
@pytest.mark.parametrize(
    ("tables", "cr", "problem"),
    [
        (TABLES, {4: ROWS + 1}, "offset 40 is outside table 7, whose offsets go from 0 to 39"),
        (TABLES, {3: 2}, "table 2, which cr3 names, is not bound"),
        (TABLES, {2: 7 + 16}, "table 23, which cr2 names, is not bound"),
        (TABLES, {2: -9}, "table -9, which cr2 names, is not bound"),
        ({}, {}, "table 7, which cr2 names, is not bound"),
    ],
)
def test_a_fault_names_the_table(program, engine, tables, cr, problem):
    fault = run(program, tables, cr, engine=engine).fault
    assert (fault.number, fault.kind, fault.problem) == ("F-6", "xmem-range", problem)


@engines
def test_other_extents_take_effect_without_another_translation(program, engine):
    machine = machine_for(program)
    machine.engine = engine
    assert machine.run(1000).reason == "halted"
    setup, machine.pc = machine.setup, 0
    machine.bind_tables(TABLES | {1: (300, 3)})
    assert machine.setup == setup
    assert "offset 3 is outside table 1" in machine.run(1000).fault.problem


@pytest.mark.parametrize(
    ("tables", "problem"),
    [
        ({16: (0, 1)}, "there is no table 16"),
        ({"0": (0, 1)}, "there is no table '0'"),
        ({0: (0, 1), 1: (0, 0)}, "table 1 needs at least one row"),
        ({0: (-1, 2)}, "cannot start at row -1"),
        ({0: (16383, 2)}, "ends at row 16384, but XMEM has 16384 rows in nx8"),
        ({0: (0, 1.5)}, "must be two integers"),
        ({0: 4}, "must be two integers"),
        ([(0, 4)], "not a list"),
    ],
)
def test_a_refused_set_changes_nothing(program, tables, problem):
    machine = machine_for(program, "nx8")
    with pytest.raises(ValueError, match=problem):
        machine.bind_tables(tables)
    assert machine.tables == TABLES


def test_a_table_bound_in_fp32_cannot_pass_the_last_nx8_row(program):
    machine = machine_for(program)
    machine.bind_tables(TABLES | {7: (16383, 2)})
    machine.set_mode("nx8")
    assert "XMEM has 16384 rows" in machine.run(1000).fault.problem


def test_older_revisions_have_no_tables():
    with pytest.raises(ValueError, match=r"revision 2026\.08 has no tables"):
        ipu_emu.run(ipu_lang.assemble("BKPT;;", "2026.08"), tables={0: (0, 1)})


def test_the_set_is_state_that_a_reset_drops(program):
    machine = machine_for(program)
    assert pickle.loads(pickle.dumps(machine)).tables == copy.copy(machine).tables == TABLES
    saved = machine.snapshot()
    machine.reset_registers()
    assert machine.tables is None
    machine.restore(saved)
    machine.load(ipu_lang.assemble("HALT;;", "2026.10"))
    assert machine.tables == TABLES


@pytest.mark.parametrize("mode", ["fp32", "nx8"])
@pytest.mark.parametrize("rows", [1, 2, 3, ROWS])
def test_the_optimized_loop_is_proved_and_stays_inside_full_tables(program, mode, rows):
    machine = machine_for(program, mode)
    machine.bind_tables({7: (100, rows), 1: (200, rows)})
    machine.set_cr(4, rows)
    comparison = compare(machine, with_program(machine, optimize(program).program))
    assert comparison.verdict == "proved"
    if rows == ROWS:
        assert comparison.cycles[1] < comparison.cycles[0] / 2


def test_a_load_past_the_table_is_a_difference(program):
    machine = machine_for(program)
    prefetching = ipu_lang.assemble(COPY.replace("HALT", "LD.MULT r1 lr0 cr2;; HALT"), "2026.10")
    assert compare(machine, with_program(machine, prefetching)).verdict == "different"
