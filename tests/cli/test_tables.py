"""Tables and the garbage start, in cases and library kernels."""

import pytest

from ipu_emu.cases import build, run_case
from ipu_lang.project import cases_for

KERNEL = """\
[kernel]
formats = ["fp32", "e4"]
[derived]
rows = "4"
qf = "case_qf"
[inputs.x]
shape = [4, 128]
[outputs.y]
shape = [4, 128]
[abi]
x = "CR2"
y = "CR3"
rows = "CR4"
qf = "CR5"
[cases.default]
[tables]
x = {}
y = {}
"""
COPY = """\
    SET lr0 cr0; SET lr1 cr0;;
next:
    LD.MULT r0 lr0 {{ cr.x }};;
    MULT.VE lr1 cr1 0 lr1 cr15.L cr5.L; ACC.ADD.FIRST;;
    ACTIVATE.QUANTIZE identity cr15.L cr5.L {{ cr.y }} lr0;;
    INC lr0 1;;
    BLT.S lr0 cr4 next;;
    HALT;;
"""


@pytest.fixture
def kernel(ipu):
    def write(*edits, program=COPY):
        text = KERNEL
        for old, new in edits:
            text = text.replace(old, new)
        ipu.write({"k/kernel.toml": text, "k/k.asm": program})
        return cases_for(ipu.folder / "k/k.asm")[0]

    return write


@pytest.mark.parametrize(
    ("edit", "crs", "tables"),
    [
        (("", ""), {2: 0, 3: 1}, {0: (0, 4), 1: (4, 4)}),
        (("x = {}", "x = { overhead_rows = 1 }"), {2: 0, 3: 1}, {0: (0, 5), 1: (5, 4)}),
        (('y = "CR3"', 'y = "CR0"'), {2: 1}, {1: (0, 4), 0: (4, 4)}),
        (("x = {}\ny = {}", ""), {2: 0, 3: 1}, {0: (0, 2**20), 1: (4, 2**20 - 4)}),
        (('rows = "CR4"', 'rows = "CR4"\nsteps = "LR4"'), {2: 0, 3: 4}, None),
    ],
)
def test_tensors_get_table_numbers(kernel, edit, crs, tables):
    case = kernel(edit, ("[derived]", '[derived]\nsteps = "1"'))
    assert (case.cr.items() >= crs.items(), case.tables) == (True, tables)
    machine = run_case(build(case)).machine
    assert machine.tables == tables
    assert machine.read(case.unjudged[0].address, 2048) == machine.read(0, 2048)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("SET lr0 cr0;", "", "nothing has set lr0"),
        ("cr4 next", "cr5 next", "offset 4 is outside table 0"),
        ("{{ cr.x }}", "cr0", "cr0 is the base of an XMEM access, but is bound to no tensor"),
        ("SET lr0 cr0", "SET lr0 cr2.L", "cr2 holds the table number of `x`"),
    ],
)
def test_mistakes_that_flat_rows_hide(kernel, ipu, old, new, message):
    kernel(program=COPY.replace(old, new))
    output = ipu("run k/k.asm --format e4", status=1).output
    assert message in output


def test_keeps_mask_makes_the_mask_garbage(kernel):
    for keeps, is_reset in (("false", True), ("true", False)):
        case = kernel(("[derived]", f"keeps_mask = {keeps}\n[derived]"))
        assert (run_case(build(case)).machine.view("r_mask") == b"\xff" * 128) == is_reset


def test_the_optimized_kernel_is_proved_with_its_tables(kernel, ipu):
    kernel()
    assert "proved" in ipu("optimize k/k.asm -o fast.asm").output
    ipu("run k/k.asm -O --check")


@pytest.mark.parametrize(
    "source", ["ldr_mult_reg r0 lr1 cr0;; bkpt;;", "LD.MULT r0 lr1 cr0;; HALT;;"]
)
def test_any_program_can_be_scrambled(ipu, source):
    ipu.write({"p.asm": source})
    ipu("run p.asm")
    ipu("run p.asm --scramble --lr 1=0")
    assert "nothing has set lr1" in ipu("run p.asm --scramble", status=1).output


def test_a_case_binds_tables(ipu):
    case = '[[case]]\nprogram = "p.asm"\nlr = { 1 = 2 }\ntables = { 0 = [%d, 2] }'
    ipu.write({"p.asm": "LD.MULT r0 lr1 cr0;; HALT;;", "ipu.toml": case % 5})
    assert "offset 2 is outside table 0" in ipu("run p.asm", status=1).output
    ipu.write({"ipu.toml": case % 16383})
    output = ipu("run p.asm", status=1).output
    assert "XMEM has 16384 rows in nx8" in output
    assert "ipu.toml:4" in output
