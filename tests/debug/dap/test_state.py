"""Looking at the machine, and changing it."""

import base64

import numpy as np
import pytest

from tests.debug.dap.client import Refused
from tests.debug.dap.kernels import X, line, write


@pytest.fixture
def stored(entered):
    """Before the store of the second row."""
    entered.move("ipu/goToCycle", expression="11")
    return entered


def test_registers_have_their_aliases_and_signs(dap, program):
    dap.launch(program=program, stopOnEntry=True, lr={"4": 0xFFFF_FFFE}, cr={"15": 0x2440})
    assert dap.view("LR registers").items() >= {("lr1 (row)", "0"), ("lr4", "-2")}
    assert dap.view("LR registers", format={"hex": True})["lr4"] == "0xfffffffe"
    assert dap.view("CR registers")["cr2 (rows)"] == "4"
    fields = {"valid elements": "64", "partition": "4", "pad": "+inf"}
    assert dap.view("CR registers", "cr15") == fields


def test_vectors_and_regions_come_in_pages(stored):
    page = stored.view("Vector registers", "r_acc", filter="indexed", start=126, count=5)
    assert page == {"[126]": "380.0", "[127]": "382.0"}
    assert list(stored.view("Memory")) == ["x", "y", "xmem"]
    assert stored.view("Memory", "x", "[3]", start=1, count=1) == {"[1]": "385.0"}
    assert len(stored.view("Memory", "xmem", start=5, count=2000)) == 2000
    groups = list(stored.view("Memory", "xmem"))
    assert (groups[0], groups[-1]) == ("[0:16384]", f"[{(8 << 20) - 16384}:{8 << 20}]")


def test_a_request_with_no_count_gets_every_element(stored):
    reference = stored.ask("evaluate", expression="xmem[:1500]")["variablesReference"]
    assert len(stored.ask("variables", variablesReference=reference)["variables"]) == 1500


def test_the_mask_register_counts_its_masks_beside_its_bytes(stored):
    mask = stored.ask("evaluate", expression="r_mask")
    assert (mask["namedVariables"], mask["indexedVariables"]) == (8, 128)


def test_a_step_invalidates_the_memory_that_the_client_has_read(stored):
    stored.ask("readMemory", memoryReference="0x8200", offset=16, count=64)
    stored.ask("readMemory", memoryReference="0x8200", count=8)
    stored.events.clear()
    stored.move("stepIn")
    stored.ask("threads")
    events = [event["body"] for event in stored.events if event["event"] == "memory"]
    assert {"memoryReference": "0x8200", "offset": 0, "count": 80} in events


def test_the_bundle_shows_old_and_new_operands_and_the_address(stored):
    assert stored.view("Current bundle") == {"lr": "INC lr1 1", "acc_store": "STR_ACC_REG lr1 cr3"}
    assert stored.view("Current bundle", "lr").items() >= {("writes lr1 (row)", "2")}
    store = stored.view("Current bundle", "acc_store")
    assert store["offset: lr1 (row)"] == "2 (new)"
    assert (store["row"], store["address"]) == ("65", "33280 (0x8200)")
    stored.move("stepIn")
    assert stored.view("Current bundle", "cond")["branch"] == "taken, to bundle 5"


def test_the_bundle_leaves_out_what_fills_its_empty_slots(dap, saved):
    dap.launch(program=saved("set lr1 5;;\nbkpt;;"), isa="2026.03", stopOnEntry=True)
    assert dap.view("Current bundle") == {"lr": "set lr1 5"}


def test_the_bundle_shows_the_window_the_scalar_and_the_effective_mask(dap, saved):
    source = "MULT.RC.VE lr1 lr2 0 lr3 cr2;;\nBKPT;;\n"
    registers = {"lr": {"1": 5, "2": 130, "3": 1}, "cr": {"2": 0x280}}
    dap.launch(program=saved(source), stopOnEntry=True, **registers)
    dap.evaluate("r1[2] = -7", context="repl")
    dap.evaluate("r_cyclic[5] = 9", context="repl")
    shown = dap.view("Current bundle", "mult")
    assert shown["effective mask"] == "lanes 1-63, 65-127 (126 of 128)"
    assert shown["scalar"] == "-7"
    assert shown["window"] == "[9, 0, 0, 0, 0, 0, 0, 0, ...] (from r_cyclic[5])"
    dap.evaluate("r_mask[16:19] = [0x0d, 0, 0]", context="repl")
    masks = dap.view("Vector registers", "r_mask", filter="named")
    assert (masks["mask 0"], masks["mask 1"]) == ("all lanes", "lanes 0, 2-3, 24-127 (107 of 128)")


@pytest.mark.parametrize(("isa", "top"), [("2026.08", "nan"), ("2026.03", "448.0")])
def test_fp8_is_decoded_by_the_rules_of_the_revision(dap, saved, isa, top):
    dap.launch(program=saved("bkpt;;"), isa=isa, mode="fp8_e4m3", stopOnEntry=True)
    dap.evaluate("u8(r0)[:3] = [0x38, 0xc4, 0x7e]", context="repl")
    assert dap.evaluate("r0[:3]") == f"[1.0, -3.0, {top}]"
    dap.evaluate("r0[0] = 0.52", context="repl")
    assert (dap.evaluate("r0[0]"), dap.number("u8(r0)[0]")) == ("0.5", 0x30)


NX8 = """\
{% set format = "cr6.L" %}
LD.MULT.CYCLIC lr0 cr0 lr0;;
MULT.RC.VS lr0 0 lr0 cr15.L {{ format }}; ACC.ADD.FIRST;;
HALT;;
"""


def test_nx8_lanes_are_scaled_and_ds_and_qf_decoded(dap, saved, tmp_path):
    write(tmp_path, {"x.npy": np.resize([1536.0, -64.0], 128)})
    load = [{"name": "x", "file": "x.npy", "address": 0}]
    settings = {"format": "e4", "cr": {"6": 0x0148}, "load": load, "cwd": str(tmp_path)}
    dap.launch(program=saved(NX8), stopOnEntry=True, **settings)
    assert dap.view("Current bundle", "load")["writes r_cyclic[0:128]"].startswith("[1536.0, -64.0")
    dap.move("stepIn")
    assert dap.view("Current bundle", "mult")["window"].startswith("[1536.0, -64.0")
    for name in ("x", "row(0)", "r_cyclic"):
        assert dap.evaluate(f"{name}[:2]") == "[1536.0, -64.0]"
    assert dap.number("format") == 0x0148
    qf = {"width": "8", "exponent bits": "4", "sign bits": "1", "dynamic": "no"}
    assert dap.view("CR registers", "cr6 (format:L)", "L") == qf
    assert dap.view("CR registers", "cr15", "L")["valid elements"] == "128"
    lanes = {register["name"]: register for register in dap.ask("ipu/lanes")["registers"]}
    assert lanes["r_cyclic"]["values"][:2] == [1536, -64]


def test_the_lanes_request_marks_what_changed(stored):
    stored.evaluate("r_acc[1] = 1e39", context="repl")
    stored.move("stepBack")
    stored.move("stepIn")
    body = stored.ask("ipu/lanes")
    registers = {register.pop("name"): register for register in body["registers"]}
    assert body["cycle"] == 11
    assert list(registers) == ["r0", "r1", "r_cyclic", "mult_res", "r_acc", "post_aaq_reg"]
    values = [128, "inf", *(X[0] + X[1])[2:]]
    assert registers["r_acc"] == {"type": "float32", "values": values, "changed": [*range(128)]}
    assert registers["r_cyclic"]["changed"] == []


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("row - 3", "-2"),
        ("{{ rows }}", "4"),
        ("LR9 << 4 | 1", "33"),
        ("pc == top + 2 and cycle", "11"),
        ("lr5 > 1", "1 (true)"),
        ("r_acc[-1]", "382.0"),
        ("r_acc[0:6:2] / 2", "[64.0, 66.0, 68.0]"),
        ("sum(r_acc != x[0] + x[1])", "0"),
        ("where(mult_res > 253)", "[126, 127]"),
        ("row(64)[5]", "5.0"),
        ("f32(0x200, 2)", "[128.0, 129.0]"),
        ("xmem[6:8]", "[128, 63]"),
        ("hex(i32(4))", "0x3f800000"),
        ("max(r_acc, 0)", "382.0"),
        ("min(r_acc, 0, mult_res[0:2])", "0.0"),
    ],
)
def test_evaluate(stored, expression, result):
    assert stored.evaluate(expression, context="hover") == result


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("", "an expression is missing"),
        ("lr1 +", "is not an expression"),
        ("r_ac", "did you mean `r_acc`"),
        ("r_acc[128]", "the last is 127"),
        ("1 // 0", "by zero"),
        ("9 ** 9 ** 9", "at most 256 bits"),
        ("xmem + 1", "too many"),
        ("row(1 << 20)", "out of bounds"),
        ("'a' * 9999999999", "is not a number"),
        ("__import__('os')", "there is no function"),
        ("r_acc.__class__", "is not defined"),
        ("(lambda: 1)()", "cannot be used"),
        ("lr1 = 5", "is not an expression"),
        ("f32(0, 4) & 1", "`f32.0, 4.` is floating-point, and a bitwise operator needs integers"),
        ("r_acc + r_acc[0:2]", "the operands have 128 and 2 elements"),
        ("~1.5", "`1.5` is floating-point"),
    ],
)
def test_what_cannot_be_evaluated(entered, expression, message):
    with pytest.raises(Refused, match=message):
        entered.evaluate(expression, context="watch")


def test_completions(entered):
    def labels(text):
        body = entered.ask("completions", text=text, column=len(text) + 1)
        return [(target["label"], target["start"], target["length"]) for target in body["targets"]]

    assert labels("1 + ro") == [("row", 5, 2), ("rows", 5, 2)]
    assert labels("r_a") == [("r_acc", 1, 3)]
    assert labels(":w") == [(":write", 1, 2)]


def test_set_a_register_a_lane_and_an_expression(stored):
    def set_in(*path, name, value):
        reference = stored.reference(*path)
        return stored.ask("setVariable", variablesReference=reference, name=name, value=value)

    assert set_in("LR registers", name="lr1 (row)", value="rows - 2")["value"] == "2"
    assert stored.wait("invalidated")["areas"] == ["variables"]
    assert set_in("Vector registers", "r_acc", name="[3]", value="-1.5")["value"] == "-1.5"
    assert stored.ask("setExpression", expression="cr3", value="0x40")["value"] == "64"
    stored.move("stepIn")
    assert stored.evaluate("y[3, 3]") == "-1.5"


def test_setting_pc_moves_the_frame(entered):
    entered.ask("setExpression", expression="pc", value="top + 3")
    entered.stop()
    assert entered.line() == line("branch")


@pytest.mark.parametrize(
    ("target", "value", "message"),
    [
        ("lr1", "1 << 32", "must be an integer from"),
        ("lr1", "0.5", "must be an integer from"),
        ("cr1", "2", "cr1 is fixed at 1"),
        ("cycle", "2", "cannot be set"),
        ("r_acc", "[1, 2]", "do not fit"),
        ("pc", "-1", "must be from 0"),
    ],
)
def test_what_cannot_be_set(entered, target, value, message):
    before = entered.evaluate(target)
    with pytest.raises(Refused, match=message):
        entered.ask("setExpression", expression=target, value=value)
    assert entered.evaluate(target) == before


def test_read_and_write_memory(stored):
    def read(reference, count, offset=0):
        body = stored.ask("readMemory", memoryReference=reference, count=count, offset=offset)
        return base64.b64decode(body.get("data", "")), body.get("unreadableBytes", 0)

    assert read("0x0", 8, 512) == (X[1, :2].tobytes(), 0)
    assert read(hex((8 << 20) - 2), 5) == (bytes(2), 3)
    reference = stored.ask("evaluate", expression="r_acc")["memoryReference"]
    assert read(reference, 512) == ((X[0] + X[1]).tobytes(), 0)
    data = base64.b64encode(np.float32(2.5).tobytes()).decode()
    assert stored.ask("writeMemory", memoryReference="0x400", data=data) == {"bytesWritten": 4}
    assert stored.evaluate("x[2, 0]") == "2.5"
    with pytest.raises(Refused, match="out of bounds"):
        stored.ask("writeMemory", memoryReference=hex((8 << 20) - 2), data=data)
    stored.move("stepBack")
    assert stored.evaluate("x[2, 0]") == "256.0"


def test_disassembly_is_padded_and_leads_to_the_source(entered):
    asked = {"memoryReference": "0x0", "instructionOffset": -200, "instructionCount": 400}
    listed = entered.ask("disassemble", **asked)["instructions"]
    real = [entry for entry in listed if entry.get("presentationHint") != "invalid"]
    assert (len(listed), real) == (400, listed[200:210])
    assert (real[5]["symbol"], real[5]["location"]["name"]) == ("top", "parts.inc")
    assert (real[8]["instruction"], real[8]["line"]) == ("BLT lr1 cr2 top;;", line("branch"))
