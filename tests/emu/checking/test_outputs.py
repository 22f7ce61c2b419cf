"""Where a case names its outputs, `--check` reports only the undefined lanes that reach them."""

import json

import numpy as np
import pytest

import ipu_lang
from ipu_emu.checking import check_next_run
from ipu_emu.core.machine import Machine
from tests.cli.conftest import folder, ipu  # noqa: F401

KERNEL = """\
[kernel]
op = "copy"
formats = ["fp32"]
[inputs.src]
shape = [1, 128]
[outputs.dst]
shape = [1, {}]
[scratch.total]
shape = [1, 128]
[abi]
src = "CR2"
dst = "CR3"
total = "CR4"
[cases.default]
"""
SHIFT = """\
    LD.MULT.CYCLIC LR0 {{ cr.src }} LR0; INC LR1 8;;
    MULT.RC.VE LR1 CR1 0 LR0 CR15.L CR15.H; ACC.ADD.FIRST;
    ACTIVATE.EXACT identity CR15.L {{ cr.dst }} LR0; HALT;;
"""
# The sum goes through lane 0 of a scratch row, whose other lanes are undefined.
STAGED = """\
    LD.MULT R0 LR0 {{ cr.src }}; INC LR1 LANE;;
    MULT.VE LR0 CR1 0 LR0 CR15.L CR15.H; AGG.SUM.FIRST LR0 CR15.L;;
    ACTIVATE.EXACT identity CR15.L {{ cr.total }} LR0;;
    LD.MULT R0 LR0 {{ cr.total }};;
    MULT.EE LR1 CR1 0 LR0 CR15.L CR15.H; ACC.ADD.FIRST;
    ACTIVATE.EXACT identity CR15.L {{ cr.dst }} LR0; HALT;;
"""
ROW = np.ones(128, np.float32)


@pytest.fixture(params=["interpreter", pytest.param("native", marks=pytest.mark.slow)])
def engine(request):
    return request.param


@pytest.fixture
def check(ipu, engine):  # noqa: F811
    def check(source, width=128):
        ipu.write({"k/k.asm": source, "k/kernel.toml": KERNEL.format(width)})
        result = ipu(f"run k/k.asm --check --json --engine {engine}", status=None)
        found = json.loads(result.stdout)["findings"]
        assert result.exit_code == bool(found)
        return [(f["line"], f["message"]) for f in found], result.stderr

    return check


def test_padding_outside_the_shape_is_not_reported(check):
    assert check(SHIFT, 120)[0] == []
    [(line, message)], _ = check(SHIFT, 122)
    assert line == 3
    assert message.startswith("lanes 120-121 are undefined")


def test_a_scratch_lane_is_reported_only_if_it_reaches_the_output(check):
    assert check(STAGED.replace("LANE", "0"))[0] == []
    [(line, message)], shown = check(STAGED.replace("LANE", "5"))
    assert line == 6
    assert "lane 0 depends on r_acc[5], which nothing has written (cycle 4)" in message
    assert "it went through XMEM" in shown
    assert "{{ cr.total }} LR0;;" in shown


@pytest.mark.parametrize("line", [2, 5])
def test_an_ignore_comment_counts_at_either_store(check, line):
    lines = STAGED.replace("LANE", "5").splitlines()
    lines[line] += "  # ipu: ignore[undefined-lane]"
    assert check("\n".join(lines))[0] == []


def test_an_output_may_serve_as_scratch(check):
    assert check(STAGED.replace("LANE", "0").replace("cr.total", "cr.dst"))[0] == []


def test_only_a_lost_output_is_an_overwritten_result(check):
    store = "ACTIVATE.EXACT identity CR15.L {{ cr.total }} LR0;;\n"
    assert check(store * 2 + SHIFT, 120)[0] == []
    [(_, message)], _ = check(store.replace("total", "dst") + SHIFT, 120)
    assert "which nothing has read" in message


def findings(machine, outputs, *sources):
    for source in sources:
        machine.load(ipu_lang.assemble(source, machine.revision.name))
        machine.pc = machine.cycles = 0
        checker = check_next_run(machine, outputs=[np.array(outputs)])
        assert machine.run(10_000).reason == "halted"
    checker.settle()
    return checker.findings


def test_a_lane_is_followed_from_one_stage_to_the_next(engine):
    first = "\n\nINC lr1 1; ACTIVATE.QUANTIZE identity cr15.L cr15.H cr0 lr1; HALT;;"
    second = """LD.MULT.CYCLIC lr1 cr0 lr0;;
        MULT.RC.VE lr0 cr1 0 lr0 cr15.L cr15.H; ACC.ADD.FIRST;
        ACTIVATE.QUANTIZE identity cr15.L cr15.H cr1 lr1; HALT;;"""
    machine = Machine(ipu_lang.assemble(first, "2026.10").revision, "nx8", engine)
    machine.set_cr(15, 0x0148_1080)
    [finding] = findings(machine, [2 * 128 + 7], first, second)
    assert finding.problem.startswith("lane 7 is undefined in the store to 0x100")
    assert (finding.origin.span.line, finding.via.span.line) == (3, 3)
    assert finding.via.span.source.text == first


@pytest.mark.parametrize(("rows", "cycle"), [(5, 5), (300, 256)])
def test_of_a_loop_of_overlapping_stores_the_one_that_stays_is_reported(engine, rows, cycle):
    # Each store has 32 defined lanes, or one row, and the next store covers its other three.
    source = """LDR_CYCLIC_MULT_REG lr0 cr0 lr0;;
        top: INC lr1 1; MULT.RC.VS lr0 0 lr0 cr15; ACC.ADD.FIRST; STR_ACC_REG lr1 cr0;
        BLT lr1 cr2 top;; BKPT;;"""

    def found(judged_rows):
        machine = Machine(ipu_lang.assemble(source).revision, "int8", engine)
        machine.write(0, bytes(32))
        machine.set_cr(2, rows - 1)
        return findings(machine, range(128, 128 * (1 + judged_rows)), source)

    assert found(rows) == []
    [finding] = found(rows + 1)
    assert finding.cycle == cycle
    assert finding.problem.endswith("when bundle 0 loaded it")
