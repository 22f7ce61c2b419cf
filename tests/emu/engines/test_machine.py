import gc
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ipu_lang
from ipu_emu.core.machine import Machine
from ipu_emu.core.stops import Stops
from ipu_emu.engines import lowering, tiering
from ipu_emu.engines.lowering import PAGE_SIZE
from ipu_lang.isa.values import element
from tests.emu.engines.random_programs import contents

STORES = """
    SET lr1 cr0;;
top:
    INC lr1 1; LDR_CYCLIC_MULT_REG lr0 cr0 lr0; MULT.RC.VE lr0 cr1 0 lr0 cr15; ACC.ADD;;
    STR_ACC_REG lr1 cr3; BREAK.IFEQ lr1 5;;
    BLT lr1 cr2 top;;
    BKPT;;
"""
COUNTS = "top: INC lr1 1; MULT.RC.VS lr0 0 lr0 cr15; ACC.ADD; BNE lr1 cr2 top;; BKPT;;"

both_engines = pytest.mark.parametrize("engine", ["interpreter", "native"])


def machine_for(source, engine, mode="int32", **crs):
    program = ipu_lang.assemble(source, path="kernel.asm")
    machine = Machine(program.revision, mode, engine)
    machine.load(program)
    machine.write(0, np.arange(128, dtype=np.int32))
    for name, value in crs.items():
        machine.set_cr(int(name[2:]), value)
    return machine


@pytest.fixture
def translations():
    """The addresses of each translation that is made."""
    made = []

    def recording(code, addresses):
        made.append(addresses)
        return tiering.compile_with_llvm(code, addresses)

    with tiering.using_compiler(recording):
        yield made


@both_engines
def test_a_run_stops_before_an_address_and_resumes(engine):
    machine, stops = machine_for(STORES, engine, cr2=9), Stops(frozenset({2}))
    assert (machine.run(100, stops).reason, machine.pc, machine.cycles) == ("address", 2, 2)
    assert (machine.run(100, stops).reason, machine.cycles) == ("address", 2)
    assert (machine.run(100, stops, resume=True).reason, machine.cycles) == ("address", 5)
    assert (machine.run(100).reason, machine.cycles) == ("halted", 29)


@both_engines
def test_a_condition_stops_only_where_it_holds(engine):
    machine = machine_for(STORES, engine, cr2=9)
    lr1 = element(lowering.contents(machine.storage("lr")), 1)
    stops = Stops(conditions=((2, lr1.eq(7)),))
    assert (machine.run(100, stops).reason, machine.pc, machine.lr[1]) == ("address", 2, 7)
    assert machine.run(100, stops, resume=True).reason == "halted"


@both_engines
def test_a_break_stops_only_when_asked_and_only_if_it_fires(engine):
    machine = machine_for(STORES, engine, cr2=9)
    assert (machine.run(100, Stops(breaks=True)).reason, machine.lr[1]) == ("break", 5)
    assert machine.run(100, Stops(breaks=True), resume=True).reason == "halted"


@both_engines
def test_a_watch_stops_after_the_write_to_its_bytes(engine):
    machine = machine_for(STORES, engine, cr2=9, cr3=100)
    far, near = machine.watch("xmem", 107 * 512 + 511, 1), machine.watch("xmem", 103 * 512, 4)
    stop = machine.run(100, Stops(watches=(far, near)))
    assert (stop.reason, stop.watches, stop.writer, machine.lr[1]) == ("watch", (near,), 2, 3)
    assert (machine.run(100, Stops(watches=(far, near))).watches, machine.lr[1]) == ((far,), 7)
    stop = machine.run(100, Stops(watches=(machine.watch("lr1"), machine.watch("lr2"))))
    assert (len(stop.watches), stop.writer, machine.lr[1]) == (1, 1, 8)


@both_engines
def test_written_pages_and_runs_are_recorded(engine):
    machine = machine_for(STORES, engine, cr2=9, cr3=100)
    machine.records_pages = True
    machine.run(100)
    pages = sorted({row * 512 // PAGE_SIZE for row in range(101, 110)})
    assert machine.take_written_pages() == {"xmem": pages}
    assert machine.take_written_pages() == {"xmem": []}
    assert list(machine.runs[:6]) == [1, 9, 9, 9, 1, 0]


@both_engines
def test_a_fault_changes_nothing_and_names_its_line_and_operands(engine):
    source = "INC lr1 1;;\nINC lr2 7; MULT.RC.VS lr0 0 lr0 cr15;\n  STR_ACC_REG lr2 cr3;;"
    machine, one_cycle = (machine_for(source, engine, cr3=16380) for _ in range(2))
    one_cycle.run(1)
    assert machine.run(9).fault.message == (
        "row 16387 (16380 +7, which does not wrap) is out of bounds: XMEM has 16384 rows "
        "(kernel.asm:3, PC 1, cycle 1, in `STR_ACC_REG lr2 cr3` with lr2 = 7, cr3 = 16380)"
    )
    assert contents(machine) == contents(one_cycle)


def test_a_snapshot_brings_back_registers_that_were_not_yet_in_use():
    machine = machine_for(COUNTS, "interpreter", cr2=9)
    snapshot = machine.snapshot()
    machine.view("r_cyclic")[:4] = b"\1\2\3\4"
    machine.run(5)
    machine.restore(snapshot)
    assert contents(machine) == contents(machine_for(COUNTS, "interpreter", cr2=9))


@pytest.mark.parametrize("engine", tiering.ENGINES)
def test_another_thread_can_interrupt_an_endless_run(engine):
    machine = machine_for("top: INC lr1 1; B top;;", engine)
    threading.Timer(0.05, machine.interrupt).start()
    assert machine.run(1 << 62).reason == "interrupt"
    assert machine.lr[1] == machine.cycles


def test_machines_on_threads_share_one_translation(translations):
    machines = [machine_for(COUNTS, "auto", cr2=300_000 + n) for n in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert {stop.reason for stop in pool.map(lambda m: m.run(10**6), machines)} == {"halted"}
    assert [machine.cycles for machine in machines] == [300_002 + n for n in range(4)]
    assert translations == [[0]]


def test_auto_translates_nothing_for_a_short_run_but_does_for_many(translations):
    machine_for(COUNTS, "auto", cr2=2000).run(10**6)
    assert translations == []
    for _ in range(60):
        machine_for(COUNTS, "auto", cr2=2000).run(10**6)
    assert len(translations) == 1


def test_auto_translates_the_hot_bundle_in_the_first_tenth_of_a_long_run():
    machine, started = machine_for(COUNTS, "auto", cr2=10**6), []

    def recording(code, addresses):
        started.append((addresses, machine.cycles))
        return tiering.compile_with_llvm(code, addresses)

    with tiering.using_compiler(recording):
        assert (machine.run(10**7).reason, machine.cycles) == ("halted", 10**6 + 2)
    [(addresses, interpreted)] = started
    assert addresses == [0] and interpreted < 10**5


@pytest.mark.parametrize("engine", ["auto", "native"])
def test_cold_code_is_not_translated(engine, translations):
    machine = machine_for("INC lr2 1;;" * 1000 + COUNTS, engine, cr2=10**6)
    assert (machine.run(10**7).reason, machine.lr[2]) == ("halted", 1000)
    assert translations == [[1000]]


def test_without_llvm_auto_says_so_once_and_native_refuses():
    script = f"""
import sys; sys.modules["llvmlite"] = None
import ipu_emu, ipu_lang
for source in ({COUNTS!r}, "NOP;;" + {COUNTS!r}):
    print(ipu_emu.run(ipu_lang.assemble(source), cr={{2: 120_000}}).cycles)
ipu_emu.run(ipu_lang.assemble(source), engine="native")
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout.split() == ["120002", "120003"]
    assert run.stderr.count("interpreting instead") == 1
    assert "EngineError: the native engine cannot be used (it needs llvmlite" in run.stderr


@pytest.mark.slow
def test_a_translation_survives_the_cycle_collector():
    for _ in range(3):
        machine = machine_for(COUNTS, "native", cr2=9)
        assert machine.run(99).reason == "halted"
        machine.itself = machine
        tiering.forget_translations()
        del machine
        gc.collect()


FORK_WHILE_TRANSLATING = """
import os, signal, threading, time
import ipu_emu, ipu_lang
from ipu_emu.engines import tiering

def slowly(code, addresses):
    started.set()
    time.sleep(0.3)
    return tiering.compile_with_llvm(code, addresses)

def run():
    with tiering.using_compiler(slowly):
        ipu_emu.run(program, engine="native")

started, program = threading.Event(), ipu_lang.assemble("BKPT;;")
threading.Thread(target=run).start()
started.wait()
if os.fork() == 0:
    signal.alarm(30)
    with tiering.using_compiler(slowly):
        os._exit(ipu_emu.run(program, engine="native").cycles - 1)
assert os.wait()[1] == 0
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_that_is_forked_during_a_translation_can_run():
    subprocess.run([sys.executable, "-c", FORK_WHILE_TRANSLATING], check=True, timeout=90)
