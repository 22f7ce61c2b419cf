import copy
import pickle
from base64 import b64decode

import numpy as np
import pytest

import ipu_emu
import ipu_lang
from ipu_emu.execute import execute_next_instruction
from tests.conformance.cases import FOLDER, all_cases, name_of

CASES = [case for case in all_cases("execute") if not case.get("nan")][::12]


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_run_passes_the_conformance_cases(case):
    folder = FOLDER / case["isa"]
    meta = np.fromfile(folder / case["image_meta"], "<u2") if "image_meta" in case else ()
    result = ipu_emu.run(
        ipu_lang.Program.from_binary(b64decode(case["binary"]), case["isa"]),
        mode=case["mode"],
        cr=case["cr"],
        xmem={0: (folder / case["image"]).read_bytes()},
        xmem_meta=dict(enumerate(meta)),
        max_cycles=case["max_cycles"],
        **case.get("options", {}),
    )
    state, fault = result.state, case.get("fault")
    assert result.cycles == case["cycles"]
    if fault:
        assert (result.fault.kind, result.fault.pc) == (fault["kind"], fault["pc"])
        return
    assert result.fault is None
    registers = dict(case["registers"])
    assert [state.regfile.get_lr(index) for index in range(16)] == registers.pop("lr")
    for name, data in registers.items():
        assert state.register(name) == b64decode(data), name
    for run in case["xmem"]:
        data = b64decode(run["data"])
        assert state.xmem.read_address(run["address"], len(data)) == data
    for row in case.get("xmem_meta", ()):
        assert state.row_meta(row["row"]) == row["value"]
    assert state.flags == set(case.get("flags", ()))
    stats = case.get("stats", {})
    assert {name: getattr(state.stats, name) for name in stats} == stats


@pytest.mark.parametrize("engine", ["auto", "interpreter", "native"])
def test_a_file_with_arrays_and_registers(tmp_path, engine):
    (path := tmp_path / "square.asm").write_text(
        """LDR_CYCLIC_MULT_REG lr1 cr0 lr0;;
        MULT.RC.VS lr0 0 lr0 cr15; ACC.ADD; STR_ACC_REG lr0 cr2; BKPT;;"""
    )
    x = np.arange(128, dtype=np.float32)
    result = ipu_emu.run(path, "fp32", cr={2: 4}, lr={1: 1}, xmem={512: x}, engine=engine)
    assert result.state.xmem.read_address(2048, 512) == (x * x).tobytes()
    assert (result.state.wide_vector_debug, result.state.stats.total_cycles) == (True, 2)


def test_a_fault_is_returned():
    fault = ipu_emu.run(ipu_lang.assemble("NOP;;\nagain: B again;;"), max_cycles=5).fault
    assert (fault.kind, fault.pc, fault.line) == ("cycle-limit", 1, 2)
    assert fault.message.startswith("Exceeded 5 cycles")


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"mode": "nx8"}, "no mode 'nx8'"),
        ({"engine": "fast"}, "unknown engine"),
        ({"alpha": 1}, "no option 'alpha'"),
        ({"cr": {16: 0}}, "no cr16"),
        ({"xmem": {-1: b"a"}}, "out of bounds"),
        ({"xmem_meta": {0: 1}}, "no metadata"),
    ],
)
def test_a_set_up_that_the_revision_lacks_is_refused(settings, problem):
    with pytest.raises(ValueError, match=problem):
        ipu_emu.run(ipu_lang.assemble("BKPT;;"), **settings)


def pickled(thing):
    return pickle.loads(pickle.dumps(thing))


def test_a_pickled_program_is_the_same_program():
    program = ipu_lang.assemble("DEC lr1 1;;\nINC lr2 1;\nLDR_MULT_REG r0 lr1 cr0;;")
    assert pickled(program) == program
    assert ipu_emu.run(pickled(program)).fault.message == ipu_emu.run(program).fault.message


@pytest.mark.parametrize("source", ["reset_acc;; bkpt;;", "BKPT;;", "HALT;;"])
def test_a_worker_process_can_send_its_result_back(source):
    result = ipu_emu.run(ipu_lang.assemble(source), lr={2: 7}, xmem={70_000: b"abc"})
    assert len(pickle.dumps(result)) < 100_000
    state = pickled(result).state
    assert (state.to_dict(), state.stats) == (result.state.to_dict(), result.state.stats)
    assert state.is_halted and state.xmem.read_address(70_000, 3) == b"abc"


def test_the_state_of_an_application_can_be_pickled():
    state = ipu_emu.IpuState(dtype=ipu_emu.DType.E5, elu_alpha=0.5)
    state.regfile.set_cr(2, 9)
    state.load(ipu_lang.assemble("BKPT;;"))
    twin = pickled(state)
    assert (twin.dtype, twin.elu_alpha, twin.regfile.get_cr(2)) == (ipu_emu.DType.E5, 0.5, 9)


@pytest.mark.parametrize("copied", [copy.deepcopy, pickled])
@pytest.mark.parametrize(("isa", "halt"), [("2026.08", "BKPT"), ("2026.10", "HALT")])
def test_a_copy_of_a_state_goes_its_own_way(isa, halt, copied):
    program = ipu_lang.assemble(f"INC lr1 5;; INC lr1 2; {halt};;", isa)
    state = ipu_emu.run(program, "fp32", cr={3: 9}, xmem={70_000: b"abc"}, max_cycles=1).state
    twin = copied(state)
    state.xmem.write_address(70_000, b"xyz")
    ipu_emu.run_until_complete(twin)
    assert (state.regfile.get_lr(1), twin.regfile.get_lr(1), twin.regfile.get_cr(3)) == (5, 7, 9)
    assert twin.xmem.read_address(70_000, 3) == b"abc" and twin.wide_vector_debug


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"program": "BKPT;;"}, ValueError, "source text, not a path"),
        ({"program": bytes(24)}, TypeError, "Program.from_binary"),
        ({"define": {"rows": 2}}, ValueError, "`ipu_lang.load_program` does"),
        ({"cr": {"cr2": 1}}, ValueError, "are numbers, not names"),
        ({"cr": [0, 1, 8]}, TypeError, "`cr` must be a dict"),
        ({"xmem": np.zeros(4, np.float32)}, TypeError, "`xmem` must be a dict"),
        ({"xmem": {0: [1.0, 2.0]}}, TypeError, "np.float32"),
    ],
)
def test_a_wrong_argument_is_named(arguments, error, message):
    with pytest.raises(error, match=message):
        ipu_emu.run(**{"program": ipu_lang.assemble("BKPT;;"), **arguments})


def test_an_array_of_doubles_is_stored_with_a_warning():
    with pytest.warns(UserWarning, match="no mode reads float64"):
        result = ipu_emu.run(ipu_lang.assemble("BKPT;;"), xmem={0: np.ones(2)})
    assert result.state.xmem.read_address(0, 16) == np.ones(2).tobytes()


def test_a_fault_prints_as_its_message():
    fault = ipu_emu.run(ipu_lang.assemble("top: B top;;"), max_cycles=3).fault
    assert str(fault) == "Exceeded 3 cycles without halting (line 1, PC 0, cycle 3)"


def test_assembling_takes_text_and_not_a_path(tmp_path):
    with pytest.raises(TypeError, match="`load_program` reads a file"):
        ipu_lang.assemble(tmp_path / "kernel.asm")


def test_a_late_interrupt_does_not_cost_a_single_step():
    state = ipu_emu.run(ipu_lang.assemble("INC lr1 5;; INC lr1 2;; BKPT;;"), max_cycles=1).state
    state.machine.interrupt()
    execute_next_instruction(state)
    assert state.regfile.get_lr(1) == 7
