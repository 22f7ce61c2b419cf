import pytest

import ipu_lang

CODES = {"reserved-keyword"}


def test_the_later_write_to_an_lr_is_reported(check):
    [found] = check(
        """
        SET lr0 cr2;
        INC lr0 1;;
        ^^^^^^^^^ lr-conflict: lr0 is written twice
        BKPT;;
        """,
        fixed="SET lr0 cr2;;\nINC lr0 1;;\nBKPT;;\n",
    )
    assert (found.severity, found.related[0].span.text) == ("error", "SET lr0 cr2")


def test_a_conflict_through_aliases_names_them_and_has_no_fix(check):
    [found] = check("""
        {% set src = "lr7" %}{% set dst = "lr7" %}
        INC {{ src }} 1; INC {{ dst }} 1; BKPT;;
                         ^^^^^^^^^^^^^^^ lr-conflict: `src` and `dst` are both lr7
    """)
    assert found.fix is None


def test_a_pair_conflicts_with_either_half(check):
    check("""
        ADDBI lrd2 1; INC lr3 1; INC lr4 1; HALT;;
                      ^^^^^^^^^ lr-conflict: overlap in lr3
    """)


def test_adding_zero_is_no_write_in_2026_03(check):
    check("""
        set lr0 5; incr lr0 0;;
        set lr0 5;;
        set lr0 5; incr lr0 1; bkpt;;
                   ^^^^^^^^^^ lr-conflict
    """)


def test_a_ring_index_is_followed_through_arithmetic_and_branches(check):
    [found] = check("""
        SET lr1 cr0; BEQ lr5 cr0 join;;
        INC lr6 1;;
        join: INC lr1 128; LDR_CYCLIC_MULT_REG lr0 cr2 lr1;;
        ADD lr1 lr1 lr1;;
        ADD lr1 lr1 lr1; LDR_CYCLIC_MULT_REG lr0 cr2 lr1; BKPT;;
                         ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ certain-fault: the ring index is 512
    """)
    assert [place.span.line for place in found.related] == [5]


@pytest.mark.parametrize(
    "setup",
    [
        "INC lr1 1;;",
        "SET lr1 cr2;; INC lr1 1;;",
        "SET lr1 cr15;;",
        "SET lr1 cr1; BEQ lr5 cr0 +2;; SET lr1 cr0;;",
        "SET lr1 cr0;; top: INC lr1 1; BLT lr1 cr3 top;;",
    ],
)
def test_an_index_that_the_host_has_a_say_in_is_not_judged(check, setup):
    check(f"{setup} LDR_CYCLIC_MULT_REG lr0 cr2 lr1; BKPT;;")


def test_a_first_pass_goes_on_past_a_side_entrance(check):
    check("""
        BLT lr2 cr3 side;;
        top: SET lr1 cr1;;
        side: LDR_CYCLIC_MULT_REG lr0 cr2 lr1;;
              ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ certain-fault
        INC lr2 1; BLT lr2 cr3 top;;
        BKPT;;
    """)


def test_the_first_pass_of_a_loop_is_known(check):
    check("""
        SET lr1 cr0;;
        top: INC lr1 1; LDR_CYCLIC_MULT_REG lr0 cr2 lr1; BLT lr1 cr3 top;;
                        ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ certain-fault: on the first pass
        BKPT;;
    """)


def test_2026_03_takes_any_multiple_of_128(check):
    check("""
        set lr1 512; ldr_cyclic_mult_reg lr0 cr2 lr1;;
        set lr1 64; ldr_cyclic_mult_reg lr0 cr2 lr1; bkpt;;
                    ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ certain-fault: multiple of 128
    """)


def test_a_negative_offset_faults_unless_the_bundle_steps_it_first(check):
    check("""
        SET lr1 cr0;;
        DEC lr1 1; LDR_MULT_REG r0 lr1 cr2;;
                   ^^^^^^^^^^^^^^^^^^^^^^^ certain-fault: does not wrap
        INC lr1 1; LDR_MULT_REG r0 lr1 cr2; BKPT;;
    """)


def test_a_stride_that_passes_the_last_lane(check):
    check("""
        SET lr1 cr1; ACC.STRIDE 16 on off lr1;;
        ACC.STRIDE 16 off off lr1; BKPT;;
        ^^^^^^^^^^^^^^^^^^^^^^^^^ certain-fault: pass the end
    """)


def test_a_fixed_cr_is_no_dstructure_in_2026_10(check):
    check("""
        AGG.SUM.FIRST lr0 cr0.L; HALT;;
        ^^^^^^^^^^^^^^^^^^^^^^^ certain-fault: not a legal DS
    """)


def test_what_only_one_mode_refuses_needs_a_case_that_names_it(check, with_case):
    source = "ACTIVATE.QUANTIZE relu cr15; BKPT;;\n"
    check(source)
    check(source, path=with_case('mode = "fp32"'))
    check(source + "^" * 27 + " certain-fault: bad-mode", path=with_case('mode = "fp8_e4m3"'))
    check(f"BZ cr2 done;; {source} done: BKPT;;", path=with_case('mode = "fp8_e4m3"'))


def test_what_is_refused_on_loading_cannot_be_branched_round(check, with_case):
    source = "BZ cr2 done;;\nACTIVATE.EXACT relu cr15.L cr2 lr0;;\n{}done: HALT;;"
    check(source.format(""))
    check(source.format("^" * 34 + " certain-fault\n"), path=with_case('mode = "nx8"'))


def test_a_reserved_keyword_is_one_warning_with_nothing_following_from_it():
    source = """
        LDR_MULT_REG r0 lr0 cr2;;
        MULT.VE lr0 cr1 0 lr0 cr15; ACC.STRIDE 16 RESERVED3 on lr0; STR_ACC_REG lr0 cr3; BKPT;;
    """
    assert [(d.code, d.severity) for d in ipu_lang.check(source)] == [
        ("reserved-keyword", "warning")
    ]


def test_2026_03_reserves_nothing(check):
    check("acc.stride 16 reserved5 reserved3 lr0; bkpt;;")


def test_a_case_cannot_set_a_fixed_cr_of_a_detected_revision(with_case):
    path = with_case("cr = { 1 = 4096 }")
    [found] = ipu_lang.check("INC lr0 1; BKPT;;", path=path)
    assert (found.code, found.span.text, found.line) == ("config", "4096", 3)
    assert ipu_lang.check("incr lr0 1; bkpt;;", path=path) == []
