import functools
import io
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations
from unittest.mock import Mock

import numpy as np
import pytest

import ipu_emu
import ipu_lang
from ipu_emu import cases
from ipu_emu.core.driver import Driver, Layer, chain, installed
from ipu_emu.core.machine import Machine
from ipu_emu.core.stops import Stop
from ipu_emu.profiling import recording
from ipu_emu.profiling.recorder import recorder
from ipu_graph.operators import ReLU
from ipu_graph.runtime import dispatch
from ipu_lang.project import case_from_mapping

LOOP = "top: INC lr1 1;; BLT lr1 cr2 top;; BKPT;;"
HARNESS = """
from ipu_emu import run_test

class App:
    def __init__(self, inst_path):
        self.inst_path = inst_path

    def run(self, max_cycles):
        run_test(inst_path=self.inst_path, max_cycles=max_cycles)
"""


def looping_job(folder, passes, harness=False):
    folder.mkdir(exist_ok=True)
    (folder / "loop.asm").write_text(LOOP)
    (folder / "loop_app.py").write_text(HARNESS)
    keys = {"program": "loop.asm", "cr": {"2": passes}}
    if harness:
        keys["app"] = "loop_app:App"
    return cases.build(case_from_mapping(keys, folder))


def before_run(layer, action):
    def drive(machine, max_cycles, run_next):
        action(machine)
        return run_next(machine, max_cycles)

    return Driver(layer, drive)


def breaking_state():
    state = ipu_emu.IpuState()
    state.load(ipu_lang.assemble("BREAK;; BKPT;;"))
    return state


def test_drivers_run_in_layer_order_however_they_are_given():
    called = []
    drivers = [before_run(layer, lambda _, layer=layer: called.append(layer)) for layer in Layer]
    for order in permutations(drivers):
        called.clear()
        with installed(*order[:3]):
            chain(order[3:], lambda *_: Stop("halted"))(None, 0)
        assert called == list(Layer)


@pytest.mark.parametrize("harness", [False, True])
def test_a_case_gives_the_same_result_for_any_order_of_drivers(tmp_path, harness):
    job = looping_job(tmp_path, 1, harness)
    for order in permutations(range(3)):
        recorded = []
        drivers = [
            before_run(Layer.SET_UP, lambda machine: machine.set_cr(2, 10)),
            recorder(recorded),
            Driver(Layer.EXECUTE, lambda machine, *_: machine.run(7)),
        ]
        outcome = cases.run_case(job, drivers=[drivers[index] for index in order])
        assert (outcome.cycles, recorded[0].runs.sum()) == (7, 7)


def test_a_case_passes_its_run_to_installed_drivers_too(tmp_path):
    with recording() as recorded:
        cases.run_case(looping_job(tmp_path, 4))
    assert recorded[0].runs.sum() == 9


@pytest.mark.parametrize("harness", [False, True])
def test_two_cases_run_at_once_with_their_own_drivers(tmp_path, harness):
    other = looping_job(tmp_path / "other", 20)
    inner, outer, outcomes = [], [], []

    def run_other(_):
        with ThreadPoolExecutor(1) as thread:
            future = thread.submit(cases.run_case, other, drivers=[recorder(inner)])
            outcomes.append(future.result())

    drivers = [recorder(outer), before_run(Layer.PROGRESS, run_other)]
    outcomes.append(cases.run_case(looping_job(tmp_path, 3, harness), drivers=drivers))
    assert [outcome.cycles for outcome in outcomes] == [41, 7]
    assert [record.runs.sum() for record in inner + outer] == [41, 7]


@pytest.mark.slow
def test_harnesses_on_several_threads_keep_their_own_runs(tmp_path):
    jobs = [looping_job(tmp_path / str(passes), passes, harness=True) for passes in range(1, 7)]
    with ThreadPoolExecutor(6) as threads:
        outcomes = list(threads.map(cases.run_case, jobs))
    assert [outcome.cycles for outcome in outcomes] == [3, 5, 7, 9, 11, 13]


@pytest.mark.parametrize("layer", Layer)
def test_only_observers_leave_tiles_parallel(monkeypatch, layer):
    monkeypatch.setattr(dispatch, "_WORTH_A_THREAD", 0)
    threads = []
    with installed(before_run(layer, lambda _: threads.append(threading.current_thread()))):
        ReLU(num_tiles=2)(np.ones((2, 128), np.float32))
    on_workers = [thread is not threading.current_thread() for thread in threads]
    assert on_workers == [layer is Layer.OBSERVE] * 2


def test_an_observer_leaves_the_debug_callback_in_place():
    callback = Mock()
    with recording() as recorded:
        ipu_emu.run_with_debug(breaking_state(), callback)
    assert (callback.call_count, recorded[0].runs.sum()) == (1, 2)


def test_a_wrapper_of_the_debug_prompt_is_called():
    cycles = []

    @functools.wraps(ipu_emu.debug_prompt)
    def wrapper(state, cycle):
        cycles.append(cycle)
        return ipu_emu.debug_prompt(state, cycle, out=io.StringIO(), inp=io.StringIO("continue\n"))

    ipu_emu.run_with_debug(breaking_state(), wrapper)
    assert cycles == [0]


def test_reaching_the_cycle_limit_is_a_fault():
    program = ipu_lang.assemble(LOOP)
    machine = Machine(program.revision)
    machine.load(program)
    assert machine.fault_of(machine.run(1), 1).kind == "cycle-limit"
    assert machine.fault_of(machine.run(9), 9) is None
