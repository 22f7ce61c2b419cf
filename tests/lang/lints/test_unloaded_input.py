CODES = {"unloaded-input"}


def test_a_load_beside_the_first_multiply_comes_too_late(check):
    [found] = check("""
        top: LDR_CYCLIC_MULT_REG lr0 cr2 lr1;
        MULT.RC.VS lr1 0 lr1 cr15; ACC.ADD.FIRST; INC lr0 1; BLT lr0 cr3 top;;
        ^^^^^^^^^^^^^^^^^^^^^^^^^ unloaded-input: takes effect only in the next bundle
        BKPT;;
    """)
    assert found.severity == "warning"
    assert [place.span.line for place in found.related] == [1]


def test_prefetch_is_fine_once_the_first_row_is_there(check):
    check("""
        LDR_CYCLIC_MULT_REG lr0 cr2 lr1;;
        top: INC lr0 1; LDR_CYCLIC_MULT_REG lr0 cr2 lr1; MULT.RC.VS lr1 0 lr1 cr15;
        BLT lr0 cr3 top;;
        BKPT;;
    """)


def test_2026_03_sees_the_load_beside_it(check):
    check("""
        ldr_cyclic_mult_reg lr0 cr2 lr1; mult.ve.cr lr1 lr1 lr1 cr3;;
        ldr_mult_reg r0 lr0 cr2; mult.ee r0 lr1 lr1 lr1;;
        mult.ee mem_bypass lr1 lr1 lr1;;
        ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ unloaded-input: reads mem_bypass before
        bkpt;;
    """)


def test_2026_10_does_not(check):
    check("""
        LD.MULT r0 lr0 cr2; MULT.VE lr0 cr1 0 lr0 cr15.L cr14.L;;
                            ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ unloaded-input
        MULT.VE lr0 cr1 0 lr0 cr15.L cr14.L; HALT;;
    """)


def test_a_scalar_picked_by_an_lr_may_come_from_either_input(check):
    check("""
        LDR_CYCLIC_MULT_REG lr0 cr2 lr1;;
        MULT.RC.VE lr1 cr4 0 lr1 cr15;;
        MULT.RC.VE lr1 lr2 0 lr1 cr15;;
        ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ unloaded-input: r0 or r1
        LDR_MULT_REG r1 lr0 cr3;;
        MULT.RC.VE lr1 lr2 0 lr1 cr15;;
        MULT.RC.VV lr1 r0 0 lr1 cr15; BKPT;;
        ^^^^^^^^^^^^^^^^^^^^^^^^^^^^ unloaded-input: reads r0 before
    """)


def test_one_path_without_a_load_is_enough(check):
    check("""
        BEQ lr3 cr0 skip;;
        LDR_MULT_REG r0 lr0 cr2;;
        skip: MULT.VE lr0 cr1 0 lr0 cr15; BKPT;;
              ^^^^^^^^^^^^^^^^^^^^^^^^^^ unloaded-input: on some path
    """)


def test_each_branch_may_load_a_different_input(check):
    check("""
        BEQ lr3 cr0 other;;
        LDR_MULT_REG r0 lr0 cr2; B join;;
        other: LDR_MULT_REG r1 lr0 cr2;;
        join: MULT.EE lr0 cr1 0 lr0 cr15; BKPT;;
    """)


def test_a_path_that_constants_rule_out_does_not_count(check):
    check("""
        SET lr3 cr0;;
        top: BNZ lr3 loaded;;
        LDR_MULT_REG r0 lr0 cr2;;
        loaded: MULT.VE lr0 cr1 0 lr0 cr15; INC lr3 1; BLT lr3 cr3 top;;
        BKPT;;
    """)


def test_a_computed_branch_is_followed_only_where_its_target_is_known(check):
    source = """
        SET lr3 {};;
        INC lr3 2;;
        BR lr3;;
        MULT.VE lr0 cr1 0 lr0 cr15; BKPT;;
    """
    check(source.format("cr2"))
    check(source.format("cr1") + "    ^^^^^^^^^^^^^^^^^^^^^^^^^^ unloaded-input\n")


def test_a_multiply_by_zero_needs_no_data(check):
    check("MULT.EE lr0 cr0 0 lr0 cr15; ACC.ADD.FIRST; BKPT;;")
    check("MULT.EE lr0 cr0 0 lr0 cr15.L cr14.L; ACC.ADD.FIRST; HALT;;")


def test_a_macro_is_reported_once_with_its_calls(check):
    [found] = check("""
        {% macro square(at) %}
        MULT.RC.VS {{ at }} 0 lr0 cr15;;
        ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ unloaded-input
        {% endmacro %}
        {{ square("lr1") }}
        {{ square("lr2") }}
        BKPT;;
    """)
    assert [place.span.line for place in found.related] == [4, 5]


def test_the_ones_beyond_the_ring_of_2026_03_need_no_load(check):
    source = """
        set lr1 {};;
        mult.ve.cr lr1 lr0 lr0 cr9; bkpt;;
    """
    check(source.format(512))
    check(source.format(511) + "    ^^^^^^^^^^^^^^^^^^^^^^^^^^ unloaded-input\n")


def test_a_window_high_in_the_ring_still_needs_its_other_factor(check):
    check("""
        SET lr1 cr0;; INC lr1 255; LDR_CYCLIC_MULT_REG lr0 cr2 lr0;; INC lr1 45;;
        MULT.RC.VV lr1 r0 0 lr0 cr15; BKPT;;
        ^^^^^^^^^^^^^^^^^^^^^^^^^^^^ unloaded-input: r0
    """)
