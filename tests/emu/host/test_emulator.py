import numpy as np
import pytest

import ipu_lang
from ipu_emu.core import driver
from ipu_emu.emulator import (
    DebugAction,
    dump_xmem_to_binary,
    load_binary_to_xmem,
    load_fp32_as_fp8_to_xmem,
    load_program,
    load_program_from_binary,
    run_test,
    run_until_complete,
    run_with_debug,
)
from ipu_emu.execute import (
    BreakResult,
    execute_instruction_skip_break,
    execute_next_instruction,
    load_binary_instructions,
)
from ipu_emu.ipu import EmulatorError
from ipu_emu.ipu_math import DType
from ipu_emu.ipu_state import IpuState
from tests.emu.host.states import HALTS, loaded, state_of

CONTINUE, STEP, QUIT = DebugAction


def binary(tmp_path, source):
    path = tmp_path / "program.bin"
    path.write_bytes(ipu_lang.assemble(source).binary)
    return path


@pytest.mark.parametrize(("limit", "chunks"), [(0, 3), (-1, 3), (2, 2), (9, 3)])
def test_whole_chunks_are_loaded(tmp_path, limit, chunks):
    (path := tmp_path / "data").write_bytes(b"aabbccd")
    by_position, by_the_guide_s_name = IpuState(), IpuState()
    assert load_binary_to_xmem(by_position, str(path), 1, 2, limit) == chunks
    assert load_binary_to_xmem(by_the_guide_s_name, path, 1, 2, num_chunks=limit) == chunks
    for state in (by_position, by_the_guide_s_name):
        assert state.xmem[1:9] == b"aabbcc"[: 2 * chunks].ljust(8, b"\0")


def test_a_dump_replaces_its_file_or_leaves_it(tmp_path):
    (path := tmp_path / "out").write_bytes(b"longer than the dump")
    state = IpuState()
    state.xmem[0:7] = b"0123456"
    assert dump_xmem_to_binary(state, str(path), 1, 2, 3) == 3
    with pytest.raises(ValueError, match="out of bounds"):
        dump_xmem_to_binary(state, path, state.xmem.size, 1, 1)
    assert path.read_bytes() == b"123456"


@pytest.mark.parametrize(("isa", "largest"), [("2026.03", 0x7E), ("2026.08", 0x77)])
def test_floats_are_loaded_in_the_machine_s_own_fp8(tmp_path, isa, largest):
    np.float32([1, 448]).tofile(path := tmp_path / "floats")
    state = state_of(isa)
    assert load_fp32_as_fp8_to_xmem(state, path, 3) == 2
    assert list(state.xmem[3:5]) == [0x38, largest]
    with pytest.raises(ValueError, match="INT8"):
        load_fp32_as_fp8_to_xmem(state, path, 0, DType.INT8)


@pytest.mark.parametrize("isa", HALTS)
def test_each_form_of_a_program_loads(tmp_path, isa):
    program = ipu_lang.assemble(HALTS[isa])
    forms = {"p.asm": HALTS[isa].encode(), "p.mem": program.mem.encode(), "p": program.binary}
    for name, data in forms.items():
        (tmp_path / name).write_bytes(data)
        load_program_from_binary(state := IpuState(), str(tmp_path / name))
        assert (state.isa, run_until_complete(state)) == (isa, 1)
    load_program(state := IpuState(), load_binary_instructions(program.binary))
    assert (state.isa, run_until_complete(state)) == (isa, 1)


@pytest.mark.parametrize(
    ("change", "problem"),
    [(lambda data: data[:-1], "not a whole number"), (lambda data: data * 1025, "1025 bundles")],
)
def test_a_bad_binary_is_named(tmp_path, change, problem):
    path = binary(tmp_path, "BKPT;;")
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(ValueError, match=rf"program\.bin: .*{problem}"):
        load_program_from_binary(IpuState(), path)


def test_a_hand_made_word_faults_only_when_it_runs():
    words = list(ipu_lang.assemble("set lr1 1;; acc;; bkpt;;").words)
    words[1] |= 15 << 109
    load_program(state := IpuState(), words)
    with pytest.raises(EmulatorError) as caught:
        run_until_complete(state)
    assert (caught.value.fault.kind, state.program_counter) == ("bad-instruction", 1)


def test_run_test_goes_in_order(tmp_path):
    events, given = [], IpuState()

    def setup(state):
        events.append((state.inst_mem[0] is not None, state.elu_alpha))
        state.regfile.set_cr(2, 7)

    state, cycles = run_test(
        inst_path=binary(tmp_path, "BREAK;; SET lr1 cr2; BKPT;;"),
        setup=setup,
        teardown=lambda state: events.append(state.regfile.get_lr(1)),
        debug_callback=lambda state, cycles: events.append("break"),
        state=given,
        elu_alpha=0.25,
    )
    assert (state is given, cycles, events) == (True, 2, [(True, 0.25), "break", 7])


def test_teardown_follows_a_quit_but_not_a_fault(tmp_path):
    path, torn_down = binary(tmp_path, "again: break; b again;;"), []
    run_test(inst_path=path, teardown=torn_down.append, debug_callback=lambda *_: QUIT)
    with pytest.raises(RuntimeError, match=r"^Exceeded 1000000 cycles.*PC 0"):
        run_test(inst_path=path, teardown=torn_down.append)
    assert len(torn_down) == 1


def test_the_cycle_limit():
    assert run_until_complete(loaded("set lr1 1;;"), 1024) == 1024
    with pytest.raises(RuntimeError, match=r"^Exceeded 1023 cycles.*PC 1023"):
        run_until_complete(loaded("set lr1 1;;"), max_cycles=1023)
    with pytest.raises(RuntimeError, match=r"^Exceeded 100000 cycles"):
        run_with_debug(loaded("again: b again;;"), lambda *_: CONTINUE)


@pytest.mark.parametrize(
    ("source", "kind", "text"),
    [
        ("acc;; set lr1 1; set lr1 2;;", RuntimeError, "^LR conflict"),
        ("set lr1 -1;; ldr_mult_reg r0 lr1 cr0;;", ValueError, "out of bounds"),
        ("acc;; aaq;;", EmulatorError, "INT8"),
        ("set lr1 1;; ldr_cyclic_mult_reg lr0 cr0 lr1;;", EmulatorError, "128"),
        ("NOP;; INC lr1 1; INC lr1 1;;", RuntimeError, "lr1"),
        ("DEC lr1 1;; LDR_MULT_REG r0 lr1 cr0;;", EmulatorError, "out of bounds"),
        ("NOP;; ACTIVATE.QUANTIZE relu cr15;;", EmulatorError, "(?i)int8"),
    ],
)
def test_faults_have_the_reference_s_types(source, kind, text):
    state = loaded(source)
    state.dtype = DType.E4
    with pytest.raises(kind, match=text) as caught:
        run_until_complete(state)
    assert isinstance(caught.value, RuntimeError)
    assert (state.program_counter, state.stats.total_cycles) == (1, 0)


def test_a_fault_in_a_source_names_its_line(tmp_path):
    (path := tmp_path / "kernel.asm").write_text("set lr1 -1;;\nldr_mult_reg r0 lr1 cr0;;\n")
    with pytest.raises(EmulatorError, match=r"kernel\.asm:2.*lr1 = -1"):
        run_test(inst_path=path)


def stops(source, *answers):
    """The PC and cycle of each call, and the cycles of the run. The last answer is repeated."""
    calls = []

    def callback(state, cycles):
        calls.append((state.program_counter, cycles))
        return answers[min(len(calls), len(answers)) - 1]

    return calls, run_with_debug(loaded(source), callback, 2000)


@pytest.mark.parametrize("nop", ["acc_nop", "NOP"])
@pytest.mark.parametrize(
    ("source", "answers", "expected"),
    [
        ("_;; break;; _;; bkpt;;", [CONTINUE], ([(1, 1)], 4)),
        ("_;; break;; _;; bkpt;;", [None], ([(1, 1)], 4)),
        ("_;; break;; _;; bkpt;;", [QUIT], ([(1, 1)], 1)),
        ("break;; _;; _;; bkpt;;", [STEP], ([(0, 0), (2, 1), (3, 2), (1024, 3)], 4)),
        ("break;; _;; _;; bkpt;;", [STEP, QUIT], ([(0, 0), (2, 1)], 1)),
        ("break;; _;; _;; bkpt;;", [STEP, CONTINUE], ([(0, 0), (2, 1)], 4)),
        ("break;; break;; _;; bkpt;;", [STEP, CONTINUE], ([(0, 0), (1, 1)], 4)),
        ("break;; _;; break; bkpt;;", [STEP], ([(0, 0), (2, 1), (2, 2)], 3)),
        ("break;; _;;", [STEP, STEP, CONTINUE], ([(0, 0), (2, 1), (3, 2)], 1024)),
        ("break.ifeq lr1 1;; _;; break.ifeq lr1 0;; bkpt;;", [CONTINUE], ([(2, 2)], 4)),
    ],
)
def test_the_order_of_stops(nop, source, answers, expected):
    assert stops(source.replace("_", nop), *answers) == expected


def test_the_limit_comes_before_a_stop():
    calls = []
    with pytest.raises(RuntimeError, match="Exceeded 1 cycles"):
        run_with_debug(loaded("acc;; break;;"), lambda *call: calls.append(call), 1)
    assert not calls


@pytest.mark.parametrize(("pc", "lr2"), [(0, 11), (1, 20), (1024, 0)])
def test_edits_at_a_break_apply_to_the_bundle_that_runs(pc, lr2):
    def edit(state, cycles):
        state.regfile.set_lr(1, 10)
        state.program_counter = pc

    state = loaded("break; add lr2 lr1 cr1; bkpt;; break; add lr2 lr1 lr1; bkpt;;")
    run_with_debug(state, edit)
    assert (state.regfile.get_lr(2), state.is_halted) == (lr2, True)


def test_one_cycle_at_a_time():
    state = loaded("set lr1 1;; break; incr lr1 1;;")
    assert [int(result) for result in BreakResult] == [0, 1]
    assert execute_next_instruction(state) is BreakResult.CONTINUE
    assert execute_next_instruction(state) is BreakResult.BREAK
    assert (state.program_counter, state.regfile.get_lr(1)) == (1, 1)
    execute_instruction_skip_break(state)
    assert execute_next_instruction(state) is BreakResult.CONTINUE
    assert (state.program_counter, state.regfile.get_lr(1)) == (3, 2)


def test_a_driver_takes_the_place_of_the_callback():
    limits = []

    def drive(machine, max_cycles, _):
        limits.append(max_cycles)
        return machine.run(max_cycles)

    with driver.installed(driver.Driver(driver.Layer.EXECUTE, drive)):
        assert run_with_debug(loaded("break;; bkpt;;"), lambda *_: QUIT, 50) == 2
    assert (limits, driver.active_layers()) == ([50], set())
