import math
from itertools import pairwise

import numpy as np
import pytest

from ipu_emu.profiling.tables.recorder import LOG_ENTRIES
from ipu_emu.profiling.tables.walks import Walks

KERNEL = """\
[kernel]
formats = ["fp32"]
[params]
passes = { type = "int", default = 3 }
[inputs.x]
shape = [4, 128]
[outputs.y]
shape = [4, 128]
[abi]
x = "CR2"
y = "CR3"
passes = "CR4"
[cases.default]
"""

# Each pass loads the four rows of x and the row after them. Then each row of y is stored.
PROGRAM = """\
    SET lr0 cr0; SET lr2 cr0; SET lr3 cr0;;
    INC lr3 4; MULT.EE lr0 cr0 0 lr0 cr15.L cr15.L; ACC.ADD.FIRST;;
pass:
    SET lr1 cr0; INC lr2 1;;
row:
    LD.MULT r0 lr1 {{ cr.x }};;
    INC lr1 1; BLT.S lr1 lr3 row;;
    BLT.S lr2 {{ cr.passes }} pass;;
store:
    ACTIVATE.EXACT identity cr15.L {{ cr.y }} lr0;;
    INC lr0 1;;
    BLT.S lr0 lr3 store;;
    HALT;;
"""
X = 'x = { overhead_rows = 1, repetitions = "passes" }'


@pytest.fixture
def kernel(ipu):
    def write(tables="", program=PROGRAM):
        ipu.write({"k/kernel.toml": KERNEL + tables, "k/k.asm": program})

    return write


def problems(audit):
    return [f"{problem['severity']}: {problem['message']}" for problem in audit["problems"]]


@pytest.mark.parametrize("engine", ["interpreter", "native"])
def test_the_proposed_section_passes_the_audit(kernel, profile, engine):
    kernel()
    [audit] = profile(f"k/k.asm --engine {engine}")["tables"]
    assert audit["proposal"] == "[tables]\nx = { overhead_rows = 1, repetitions = 3 }\ny = {}"
    kernel(audit["proposal"])
    [audit] = profile(f"k/k.asm --engine {engine} --strict")["tables"]
    assert (audit["passed"], audit["problems"], audit["proposal"]) == (True, [], None)
    x = {"name": "x", "cr": 2, "rows": 4, "accesses": 15, "walks": 3, "reach": 0}
    assert audit["tensors"][0] == x | {"overhead_rows": 1}


def loading(rows):
    steps = np.diff(rows, prepend=0)
    loads = (f"{'DEC' if s < 0 else 'INC'} lr0 {abs(s)}; LD.MULT r0 lr0 cr2;;" for s in steps)
    return "\n".join(["SET lr0 cr0;;", *loads, "HALT;;"])


@pytest.mark.parametrize(
    ("rows", "entry"),
    [
        ([0, 1, 2, 1, 2, 3], "x = { jump_back = 1 }"),
        ([3, 2, 1, 0], "x = { jump_back = 3 }"),
        ([3, 2, 1, 0, 3, 0], "x = { whole_run = true }"),
        ([0, 3, 1, 3, 0, 5], "x = { overhead_rows = 2, repetitions = 2, jump_back = 2 }"),
    ],
)
def test_any_order_of_rows_gets_a_proposal_that_passes(kernel, profile, rows, entry):
    kernel(program=loading(rows))
    assert profile("k/k.asm")["tables"][0]["proposal"] == f"[tables]\n{entry}"
    kernel(f"[tables]\n{entry}", loading(rows))
    assert profile("k/k.asm --strict")["tables"][0]["problems"] == []


@pytest.mark.parametrize(
    ("entries", "program", "expected"),
    [
        ("x = { overhead_rows = 1 }\ny = {}", PROGRAM, "error: `x` is walked 3 times, but"),
        ("x = { jump_back = 1 }", loading([3, 2, 1]), "error: an access to `x` lies 2 rows below"),
        ("x = {}\ny = {}", loading([0]), "warning: `y` is never accessed"),
        ("x = { overhead_rows = 2 }", loading([4]), "warning: `x` has `overhead_rows = 2`, but"),
        (X, PROGRAM, "error: `y` is accessed, but has no entry in `[tables]`"),
        (
            'x = { pending = "reversed for now" }',
            loading([1, 0]),
            "warning: `x` is walked 2 times, but `repetitions` is 1 (pending: reversed for now)",
        ),
    ],
    ids=["walks", "reach", "untouched", "overhead", "undeclared", "pending"],
)
def test_each_rule_is_reported_apart_from_the_verdict(kernel, profile, entries, program, expected):
    kernel(f"[tables]\n{entries}", program)
    [audit] = profile("k/k.asm")["tables"]
    [problem] = problems(audit)
    assert problem.startswith(expected)
    assert audit["passed"] == expected.startswith("warning")
    profile("k/k.asm --strict", status=int(not audit["passed"]))


def test_with_flat_rows_the_audit_finds_what_would_fault_with_tables(ipu, profile):
    older = KERNEL.replace('passes = "CR4"', 'passes = "LR4"') + "[tables]\nx = {}"
    program = loading([4]).replace("HALT", "LD.MULT r0 lr0 cr0;; HALT")
    ipu.write({"k/kernel.toml": older, "k/k.asm": program})
    outside, stray = problems(profile("k/k.asm")["tables"][0])
    assert outside.startswith("error: row 4 of `x` is accessed, but it has 4 rows")
    assert stray.startswith("error: this access goes through cr0, which is bound to no tensor")


def test_also_via_takes_the_accesses_through_other_crs(ipu, profile):
    older = KERNEL.replace('passes = "CR4"', 'upper = "CR4"') + '[derived]\nupper = "base(x) + 2"\n'
    program = loading([0, 1]).replace("HALT", "LD.MULT r0 lr0 cr4;; HALT")
    ipu.write(
        {"k/kernel.toml": older + '[tables]\nx = { also_via = ["upper"] }', "k/k.asm": program}
    )
    [audit] = profile("k/k.asm")["tables"]
    assert (audit["problems"], audit["tensors"][0]["accesses"]) == ([], 3)


def test_a_run_that_faults_is_not_blamed_for_what_it_never_did(kernel, ipu):
    kernel("[tables]\nx = { repetitions = 3 }\ny = {}")
    output = ipu("profile k/k.asm", status=1).output
    assert "offset 4 is outside table 0" in output
    assert "the audit is incomplete" in output
    assert "table-audit" not in output


def test_a_run_longer_than_the_log_is_counted_whole(kernel, profile):
    kernel(f"[tables]\n{X}\ny = {{}}")
    passes = LOG_ENTRIES // 2
    [audit] = profile(f"k/k.asm -D passes={passes} --strict")["tables"]
    assert (audit["tensors"][0]["accesses"], audit["tensors"][0]["walks"]) == (5 * passes, passes)


STAGES = """\
def run(ctx):
    ctx.run_stage("k.asm")
    ctx.run_stage("last.asm")
"""


def test_each_stage_has_its_own_section(ipu, profile):
    def audits():
        first = profile("k/k.asm --strict")
        return [audit for each in (first, *first["other_programs"]) for audit in each["tables"]]

    staged = KERNEL.replace("[params]", 'stages = "stages.py:run"\n[params]')
    programs = {"k/k.asm": PROGRAM, "k/last.asm": loading([1, 0])}
    ipu.write({"k/kernel.toml": staged, "k/stages.py": STAGES, **programs})
    first, second = (audit["proposal"] for audit in audits())
    assert first.startswith("[tables.stage1]\n")
    assert second == "[tables.stage2]\nx = { jump_back = 1 }"
    ipu.write({"k/kernel.toml": f"{staged}{first}\n{second}"})
    assert [(audit["proposal"], audit["problems"]) for audit in audits()] == [(None, [])] * 2


def test_the_entries_of_a_hook_are_audited(ipu, profile):
    hooked = KERNEL.replace("[params]", 'tables = "t.py:tables"\n[params]')
    hook = "def tables(plan):\n    return {'x': {'overhead_rows': 1}, 'y': {}}"
    ipu.write({"k/kernel.toml": hooked, "k/t.py": hook, "k/k.asm": PROGRAM})
    [problem] = problems(profile("k/k.asm")["tables"][0])
    assert problem.startswith("error: `x` is walked 3 times")


def test_the_tables_and_the_page_show_the_audit(kernel, ipu):
    kernel()
    output = ipu("profile k/k.asm --html p.html").stdout
    assert "x       cr2      4        15      3      0         1" in output
    for text in (output, (ipu.folder / "p.html").read_text()):
        assert "x = { overhead_rows = 1, repetitions = 3 }" in text
    kernel("[tables]\nx = { overhead_rows = 1 }\ny = {}")
    result = ipu("profile k/k.asm")
    assert "the audit failed" in result.stdout
    assert "kernel.toml:15" in result.stderr
    assert "k.asm:6" in result.stderr


@pytest.mark.parametrize("restart", [1, 2.7, 6, math.inf])
def test_walks_do_not_depend_on_how_the_accesses_are_batched(restart):
    rng = np.random.default_rng(0)
    rows = rng.integers(-4, 6, 300).cumsum()
    count, reach, peak = 1, 0, rows[0]
    for previous, row in pairwise(rows):
        if previous - row >= restart:
            count, peak = count + 1, row
        peak = max(peak, row)
        reach = max(reach, peak - row)
    walks = Walks(restart)
    for batch in np.split(rows, np.sort(rng.integers(0, 300, 60))):
        walks.add(batch, batch)
    assert (walks.count, walks.reach.value) == (count, reach)
    assert (walks.lowest.value, walks.highest.value) == (rows.min(), rows.max())
