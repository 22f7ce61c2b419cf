import pytest

from ipu_lang.analysis import analyse
from ipu_lang.diagnostics import edited
from ipu_lang.source import Source
from ipu_lang.transform.merge_bundles import merge_fix

MULT = "MULT.VE lr1 cr1 0 lr0 cr15"
MULT_10 = "MULT.VE lr1 cr1 0 lr0 cr15.L cr14.L"


def merged(text, address=0):
    analysis = analyse(Source(text))
    assert not analysis.diagnostics
    fix = merge_fix(analysis.listing, address)
    return fix and edited(analysis.source, fix.edits)


@pytest.mark.parametrize(
    "text",
    [
        "INC lr1 1;; INC lr2 1;;",
        "INC lr1 1;; LDR_MULT_REG r0 lr1 cr2;;",
        f"{MULT};; LDR_MULT_REG r0 lr1 cr2;;",
        f"LDR_MULT_MASK_REG lr0 cr2;; {MULT};;",
        f"{MULT};; ACC.ADD; ACTIVATE.QUANTIZE relu cr15; STR_POST_AAQ_REG lr0 cr2;;",
        "AGG.SUM lr1 cr15;; INC lr1 1;;",
        "LDR_MULT_REG r0 lr0 cr2;; STR_ACC_REG lr0 cr2;;",
        "top: INC lr2 1;; BLT lr1 cr2 top;;",
        "INC lr1 1;; B +2;; NOP;; BKPT;;",
        "ldr_mult_reg r0 lr0 cr2;; mult.ee r0 lr0 lr0 lr0;;",
        "INC lr1 1;; AGG.SUM lr1 cr15.L;;",
    ],
)
def test_pairs_that_merge(text):
    assert merged(text) == text.replace(";;", ";", 1)


@pytest.mark.parametrize(
    "text",
    [
        "INC lr1 1;; INC lr1 1;;",
        "INC lr1 1;; ADD lr2 lr2 lr1;;",
        "SET lr3 cr0;; ADDBI lrd2 1;;",
        "LDR_MULT_REG r0 lr1 cr2;; INC lr1 1;;",
        f"LDR_MULT_REG r0 lr1 cr2;; {MULT};;",
        f"ACC.ADD;; {MULT};;",
        f"{MULT};; ACC.RESHAPE lrd2 lrd4 0;;",
        f"LD.MASK lr0 cr2;; {MULT_10};;",
        "STR_ACC_REG lr0 cr2;; LDR_MULT_REG r0 lr0 cr2;;",
        "STR_ACC_REG lr0 cr2;; STR_POST_AAQ_REG lr0 cr2;;",
        "acc;; str_acc_reg lr0 cr2;;",
        "top: INC lr1 1;; BLT lr1 cr2 top;;",
        "LDR_MULT_REG r0 lr0 cr2;; LDR_MULT_REG r1 lr0 cr2;;",
        "LD.LUT 0 cr2 lr0;; LD.MASK lr0 cr2;;",
        "NOP;; BKPT;;",
        "INC lr1 1;; next: INC lr2 1;;",
        "BZ lr3 end;; INC lr2 1;; end: BKPT;;",
        "INC lr1 1;; INC lr2 1;; BR lr3;;",
        "INC lr1 1;; BREAK;;",
        "BKPT;;",
    ],
)
def test_pairs_that_do_not(text):
    assert merged(text) is None


def test_a_relative_target_must_not_count_across_the_pair():
    text = "BZ lr3 +{};; INC lr1 1;; INC lr2 1;; BKPT;;"
    assert merged(text.format(1), 1)
    assert merged(text.format(2), 1) is None
    assert merged(text.format(3), 1) is None


def test_comments_and_a_trailing_semicolon_stay():
    assert merged("INC lr1 1 # a; b\n;; INC lr2 1;;") == "INC lr1 1 # a; b\n; INC lr2 1;;"
    assert merged("INC lr1 1; ;; INC lr2 1;;") == "INC lr1 1;  INC lr2 1;;"


def test_text_that_other_expansions_share_is_left_alone():
    assert merged("{% set r = 'lr1' %}INC {{ r }} 1;; INC lr2 1;;")
    assert not merged("{% macro m() %}INC lr1 1;; INC lr2 1;;{% endmacro %}{{ m() }}{{ m() }}")
    assert not merged("INC lr1 1;; {% if false %}INC lr1 2;;{% endif %} INC lr2 1;;")
    assert not merged("INC lr1 1{{ ';;' }} INC lr2 1;;")


def test_nothing_merges_in_a_program_with_errors():
    assert merge_fix(analyse(Source("INC lr1 1;; INC lr2 1;; B nowhere;;")).listing, 0) is None
