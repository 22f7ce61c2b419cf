"""What the optimizer gains on the usual shapes of kernel, and what it must leave alone."""

import json
import os
import subprocess
import sys
from statistics import geometric_mean

import pytest

import ipu_lang
from ipu_lang.optimizer import api
from ipu_lang.optimizer.options import Options
from tests.conftest import ROOT
from tests.lang.optimizer.running import compare, optimized, run

SCALE = """\
# ipu: isa=2026.10
      SET lr0 cr0;;
      SET lr1 cr0;;
      LD.MULT r0 lr0 cr2;;
next: LD.MULT.CYCLIC lr1 cr3 lr0;;
      MULT.RC.VV lr0 r0 0 lr0 cr15.L cr15.H;;
      ACC.ADD.FIRST;;
      ACTIVATE.QUANTIZE relu cr15.L cr15.H cr4 lr1;;
      INC lr1 1;;
      BLT.S lr1 cr5 next;;
      HALT;;
"""
FORMATS = {15: 0x0148_1080}
COPY = "MULT.RC.VE lr0 cr1 0 lr0 cr15;; ACC.ADD.FIRST;;"


def passes(result):
    return [(loop.before, loop.after) for loop in result.loops]


@pytest.mark.parametrize("mode", ["fp32", "nx8"])
@pytest.mark.parametrize("rows", [0, 1, 2, 3, 64, -(2**31)])
@pytest.mark.parametrize("output", [200, 1], ids=["apart", "in place"])
def test_a_plain_loop_takes_one_bundle_a_pass_for_any_trip_count(mode, rows, output):
    result = optimized(SCALE)
    before, after = compare(result, mode, {2: 0, 3: 1, 4: output, 5: rows} | FORMATS)
    assert passes(result) == [(6, 1)] and result.loops[0].verdict == "at the bound"
    assert before.reason == "halted" and after.loads == before.loads
    assert after.cycles == max(rows, 1) + 3


def test_a_loop_does_not_prefetch_past_the_last_row_of_xmem():
    before, _ = compare(optimized(SCALE), "nx8", {2: 0, 3: 16384 - 8, 4: 1, 5: 8} | FORMATS)
    assert before.reason == "halted"


def test_a_store_that_the_next_pass_loads_through_another_base_needs_may_alias():
    cr = {2: 0, 3: 1, 4: 2, 5: 8} | FORMATS
    careful, hopeful = optimized(SCALE, may_alias=True), optimized(SCALE)
    before, _ = compare(careful, "fp32", cr)
    assert run(hopeful.program, "fp32", cr).observed != before.observed
    assert careful.loops[0].verdict == (
        "bound 1 (mult slot); held by the store at line 8, which the load at line 5 may read"
    )


def test_accesses_through_one_base_are_analysed():
    in_place = SCALE.replace("cr4", "cr3")
    assert passes(optimized(in_place, may_alias=True)) == [(6, 1)]
    one_row_on = in_place.replace("INC lr1 1;;", "").replace("ACTIVATE", "INC lr1 1;; ACTIVATE")
    recurrence = optimized(one_row_on)
    assert passes(recurrence) == [(6, 2)]
    compare(recurrence, "fp32", {2: 0, 3: 1, 5: 8} | FORMATS)


def test_a_store_of_four_rows_in_the_narrow_modes_counts():
    result = optimized(f"""
        SET lr0 cr0;; SET lr1 cr0;;
        top: LDR_CYCLIC_MULT_REG lr1 cr2 lr0;; {COPY} STR_ACC_REG lr1 cr2;;
        INC lr1 1;; BLT lr1 cr3 top;; BKPT;;
    """)
    compare(result, "int8", {2: 0, 3: 9})
    assert passes(result) == [(6, 2)]


def test_a_fourth_counter_is_replaced_by_a_test_of_another():
    result = optimized("""
        SET lr0 cr0;; LDR_MULT_REG r0 lr0 cr2;;
        top: LDR_CYCLIC_MULT_REG lr1 cr3 lr0;; MULT.RC.VE lr0 lr2 0 lr0 cr15;; ACC.ADD.FIRST;;
        STR_ACC_REG lr3 cr4;; ADD lr1 lr1 cr6;; INC lr2 1;; ADD lr3 lr3 cr7;; INC lr4 1;;
        BLT lr4 cr5 top;; BKPT;;
    """)
    assert passes(result) == [(9, 1)]
    for start, limit in [(0, 0), (0, 1), (0, 2), (5, 14), (2**31 - 4, 2**31 - 1), (3, -(2**31))]:
        compare(result, "fp32", {2: 0, 3: 1, 4: 99, 5: limit, 6: 2, 7: 3}, {2: 7, 4: start})


def test_a_test_at_the_top_of_a_loop_is_rotated():
    result = optimized(f"""
        SET lr0 cr0;; SET lr1 cr0;;
        top: BGE lr1 cr4 done;; LDR_CYCLIC_MULT_REG lr1 cr2 lr0;; {COPY}
        STR_ACC_REG lr1 cr3;; INC lr1 1;; B top;;
        done: BKPT;;
    """)
    assert passes(result) == [(7, 1)]
    for rows in range(4):
        compare(result, "fp32", {2: 0, 3: 50, 4: rows})


def test_the_first_revision_has_no_fixed_cr_and_no_inverse_of_blt():
    result = optimized("""
        set lr0 0;; set lr1 0;; set lr2 0;; add lr3 lr0 cr4;; ldr_mult_reg r0 lr0 cr1;;
        top: ldr_cyclic_mult_reg lr1 cr2 lr0;; mult.ee r0 lr0 lr0 lr0;; acc;;
        incr lr1 128;; incr lr2 1;; blt lr2 lr3 top;;
        str_acc_reg lr0 cr3;; bkpt;;
    """)
    assert passes(result) == [(6, 1)]
    for rows in range(4):
        compare(result, "int8", {1: 0, 2: 128, 3: 4096, 4: rows})


def test_kept_registers_keep_their_final_values():
    result = optimized(SCALE, keep=("lr1", "r_acc", "r_cyclic"))
    for rows in (1, 2, 9):
        compare(result, "fp32", {2: 0, 3: 1, 4: 99, 5: rows} | FORMATS)
    assert "# ipu: keep=lr1,r_acc,r_cyclic" in result.assembly.text


def test_an_unknown_register_cannot_be_kept():
    with pytest.raises(ValueError, match="no register `racc` to keep; did you mean `r_acc`"):
        optimized(SCALE, keep=("racc",))


def test_all_sixteen_lrs_can_be_live_and_be_permuted():
    rotate = ";; ".join(f"ADD lr{i} lr{i + 1} cr0; ADD lr{i + 1} lr{i} cr0" for i in range(15))
    result = optimized(f"{rotate};; INC lr0 1;; INC lr1 1;; BKPT;;", keep=("lr",))
    compare(result, "int8", {}, {index: 10 * index for index in range(16)})
    assert not result.warnings


def test_a_break_and_a_table_load_stay():
    source = SCALE.replace("next:", "LD.LUT 0 cr2 lr0;; BREAK;; next:")
    text = optimized(source).assembly.text
    assert text.index("LD.LUT") < text.index("ACTIVATE") and "BREAK" in text


def test_a_program_with_nothing_to_gain_is_returned_as_it_is():
    result = optimized("top: INC lr1 1; STR_ACC_REG lr1 cr2; BLT lr1 cr3 top;; BKPT;;")
    assert result.program is result.source and passes(result) == [(1, 1)]


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("NOP;;\nBR lr1;; BKPT;;", "it has a computed branch"),
        ("NOP;;\nINC lr1 1; INC lr1 2;; BKPT;;", "it writes lr1 twice"),
        ("# ipu: isa=2026.10\nINC lr1 1;;", "a run may go on from it past the end"),
    ],
)
def test_what_cannot_be_handled_stays_with_a_warning(source, reason):
    result = optimized(source)
    [warning] = result.warnings
    assert result.program is result.source
    assert warning.line == 2 and warning.problem.endswith(reason)


def test_an_internal_error_leaves_the_program_as_it_was(monkeypatch):
    monkeypatch.setattr(api.Passes, "run", lambda self: 1 / 0)
    result = optimized(SCALE)
    assert result.program is result.source
    assert "internal error: ZeroDivisionError" in result.warnings[0].problem


@pytest.mark.slow
def test_the_result_fits_the_instruction_memory():
    source = """
        {% for n in range(340) %}
        top{{ n }}: INC lr1 1; LDR_CYCLIC_MULT_REG lr1 cr2 lr0; MULT.RC.VS lr0 0 lr0 cr15;;
        MULT.RC.VE lr0 lr3 0 lr0 cr15; ACC.ADD; INC lr3 1; INC lr4 1; STR_ACC_REG lr1 cr3;;
        BLT lr4 cr4 top{{ n }};;
        {% endfor %} BKPT;;
    """
    result = optimized(source)
    assert not result.warnings and result.program is not result.source
    compare(result, "fp32", {2: 0, 3: 2000, 4: 3})


def test_each_instruction_keeps_its_line():
    listing = optimized(SCALE).program.listing
    kernel = listing.bundles[listing.labels[0].address]
    lines = {
        entry.instruction.mnemonic: (listing.origin(entry.statement).span.line, entry.moved.lag)
        for entry in kernel.entries
    }
    assert lines == {
        "INC": (9, None),
        "LD.MULT.CYCLIC": (5, 0),
        "MULT.RC.VV": (6, 1),
        "ACC.ADD.FIRST": (7, 1),
        "ACTIVATE.QUANTIZE": (8, 1),
        "BLT.S": (10, None),
    }


def test_the_printed_program_keeps_labels_aliases_and_comments():
    source = (ROOT / "examples/kernels/layernorm.asm").read_text("utf-8")
    text = optimized(source).assembly.text
    for kept in (
        "# LayerNorm of up to 128 rows",
        '{% set ONE_128TH = "cr8" %}  # as a binary32',
        "    # 1 / sqrt(var + eps), into r0.",
        *("\nvariance_prologue:", "\nvariance:", "\nvariance_epilogue:"),
        "AGG.SUM.FIRST {{ row_copy }} {{ ALL }};  # 1 pass behind",
    ):
        assert kept in text
    assert " lr" not in text.replace('"lr', "")
    assert not ipu_lang.check(text)


def test_comments_stay_inside_or_outside_their_macro():
    text = optimized("""\
# The file.

# Fetches a row.
{% macro fetch() %}
    LDR_CYCLIC_MULT_REG lr0 cr2 lr0;;
{% endmacro %}
# The main part.

{% macro unused() %}
    # Never called.
    INC lr1 1;;
{% endmacro %}
{% macro square() %}
    # Squares it.
    MULT.RC.VS lr0 0 lr0 cr15;;
{% endmacro %}
{{ fetch() }}
{{ square() }}
ACC.ADD.FIRST;; STR_ACC_REG lr0 cr3;; BKPT;;
""").assembly.text
    assert [line for line in text.splitlines() if line][1:7] == [
        "# The file.",
        "    # The main part.",
        "    # Fetches a row.",
        "    LDR_CYCLIC_MULT_REG lr0 cr2 lr0;;",
        "    # Squares it.",
        "    MULT.RC.VS lr0 0 lr0 cr15;",
    ]


def test_a_comment_on_a_loops_branch_stays_on_it():
    text = optimized("""
        SET lr1 cr0;;
        top: LDR_CYCLIC_MULT_REG lr1 cr2 lr0;;
        MULT.RC.VS lr0 0 lr0 cr15;; ACC.ADD.FIRST;; STR_ACC_REG lr1 cr3;; INC lr1 1;;
        BLT lr1 cr4 top;;  # until done
        BKPT;;
    """).assembly.text
    assert "top;;  # until done" in text


def test_a_comment_keeps_its_layout():
    header = "# Registers:\n#\n#   cr2  input\n#     in rows\n"
    assert header in optimized(header + "INC lr1 1;; BKPT;;").assembly.text


def test_the_aliases_of_a_pseudo_instruction_name_their_own_registers():
    text = optimized("""{% set row = "lr1" %}
        top: STR_ACC_REG {{ row }} cr2;; INC {{ row }} 1;; BGT cr6 {{ row }} top;; BKPT;;
    """).assembly.text
    assert " cr6 top;;" in text and '"cr6"' not in text


def test_the_printed_program_names_its_defines():
    program = ipu_lang.assemble("INC lr1 {{ step }};; BKPT;;", define={"step": 3})
    assert "# Only for step = 3.\n" in api.optimize(program).assembly.text


def test_a_comment_that_looks_like_a_tag_stays_a_comment():
    result = optimized("{# uses {{ 1/0 }} #}\n" + SCALE.replace("HALT;;", "HALT;; {# {% if %} #}"))
    assert "{{ 1/0 }}" in result.assembly.text and "{% if %}" in result.assembly.text


def test_the_output_does_not_depend_on_hashing():
    script = """if True:
        import sys, ipu_lang
        from ipu_lang.optimizer.api import optimize
        for file in sys.argv[1:]:
            print(optimize(ipu_lang.load_program(file)).assembly.text)
    """
    command = [sys.executable, "-c", script, *sorted(ROOT.glob("benchmarks/plain/*.asm"))]
    first, second = (
        subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12"
    )
    assert first == second and first.count(b"_prologue") >= 4


@pytest.mark.slow
def test_real_programs_give_the_same_memory_sooner(shared):
    speed_ups = []
    for record in map(json.loads, (shared / "data/real-programs.jsonl").read_text().splitlines()):
        source = ipu_lang.Program.from_binary(bytes.fromhex(record["binary"]), record["isa"])
        cr, lr = ({int(n): value for n, value in record[bank].items()} for bank in ("cr", "lr"))
        before, after = (
            run(program, record["mode"], cr, lr, max_cycles=10**6)
            for program in (source, api.optimize(source, Options()).program)
        )
        assert (after.reason, after.observed) == ("halted", before.observed), record["name"]
        speed_ups.append(before.cycles / after.cycles)
    assert min(speed_ups) >= 1 and geometric_mean(speed_ups) >= 1.75
