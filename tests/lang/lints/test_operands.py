import pytest

CODES = {
    *("fixed-base", "fixed-shape", "wrapped-immediate", "unusable-label"),
    *("misleading-keyword", "ignored-operand", "float-as-integer"),
}


def test_cr1_is_no_base_but_cr0_is(check):
    check("""
        LDR_MULT_REG r0 lr0 cr0; ADD lr0 lr0 cr1;;
        LDR_MULT_MASK_REG lr0 cr1;
        ^^^^^^^^^^^^^^^^^^^^^^^^^ fixed-base
        STR_ACC_REG lr0 CR1; BKPT;;
        ^^^^^^^^^^^^^^^^^^^ fixed-base
    """)


def test_cr1_is_a_base_where_no_write_to_it_is_lost(check):
    check("ldr_mult_reg r0 lr0 cr1; set lr0 0; bkpt;;")
    check("LD.MULT r0 lr0 cr1; HALT;;")


def test_a_fixed_cr_as_a_shape(check):
    check("""
        AGG.SUM.FIRST lr0 cr0; MULT.VE lr0 cr1 0 lr0 cr0;;
        AGG.MAX.FIRST lr0 cr0;;
        AGG.SUM.FIRST lr0 cr1;;
        ^^^^^^^^^^^^^^^^^^^^^ fixed-shape: only one lane
        AGG.MAX lr0 cr0;;
        ^^^^^^^^^^^^^^^ fixed-shape: no lane
        ACTIVATE.QUANTIZE relu cr0; BKPT;;
        ^^^^^^^^^^^^^^^^^^^^^^^^^^ fixed-shape
    """)


def test_immediates_that_extend_their_sign(check):
    check("""
        set lr0 32767; incr lr1 -32768; break.ifeq lr0 65535;;
        set lr0 40000;
        ^^^^^^^^^^^^^ wrapped-immediate: runs as -25536
        incr lr1 0xFFFF; bkpt;;
        ^^^^^^^^^^^^^^^ wrapped-immediate: runs as -1
    """)


@pytest.mark.parametrize("isa", ["2026.03", "2026.08", "2026.10"])
def test_a_break_on_a_negative_number(check, isa):
    source = f"""
        break.ifeq lr0 -1; {"halt" if isa == "2026.10" else "bkpt"};;
        ^^^^^^^^^^^^^^^^^ wrapped-immediate: runs as 65535
    """
    check(source, isa=isa)


def test_a_byte_may_be_written_with_or_without_a_sign(check):
    check("ADDBI lrd0 255; ADDBI lrd2 -1; BKPT;;")


def test_stride_keywords_that_mislead(check):
    check("""
        acc.stride 16 on on lr0;;
        acc.stride 16 reserved7 reserved3 lr0;;
        acc.stride 16 on_inv off lr0;;
        ^^^^^^^^^^^^^^^^^^^^^^^^^^^^ misleading-keyword: `on_expand` keeps the odd
        acc.stride 16 on_expand off lr0;;
        ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ misleading-keyword: reserved5
        acc.stride 16 on_inv_expand off lr0;;
        ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ misleading-keyword: reserved7
        acc.stride 16 off on_inv lr0; bkpt;;
        ^^^^^^^^^^^^^^^^^^^^^^^^^^^^ misleading-keyword: reserved3
    """)
    check("ACC.STRIDE 16 on_inv on_inv lr0; BKPT;;")


def test_the_second_register_of_a_zero_test(check):
    check("""
        set lr2 0; add lr3 lr3 cr2;;
        bz lr1 lr2 end;;
        bz lr1 lr9 end;;
        bnz lr3 lr3 end;;
        bnz lr1 lr3 end;;
        ^^^^^^^^^^^^^^^ ignored-operand: ignores lr3
        end: bkpt;;
    """)


def test_a_second_register_that_the_case_presets(check, with_case):
    source = """
        bz lr1 lr9 end;;
        ^^^^^^^^^^^^^^ ignored-operand
        end: bkpt;;
    """
    check(source, path=with_case("lr = { 9 = 4 }"))


def test_a_reciprocal_is_a_float_in_every_mode(check):
    check("""
        agg sum inv cr0 aaq0;;
        agg sum value cr0 aaq1;;
        acc.add_aaq aaq1; mult.ve.aaq lr0 lr0 lr0 aaq1;;
        acc.max aaq0;;
        acc.add_aaq.first aaq0;
        ^^^^^^^^^^^^^^^^^^^^^^ float-as-integer: adds its bits
        mult.ve.aaq lr0 lr0 lr0 aaq0; agg sum value cr0 aaq0;;
        ^^^^^^^^^^^^^^^^^^^^^^^^^^^^ float-as-integer: low byte
        acc.add_aaq aaq0; bkpt;;
    """)


def test_the_mode_of_a_case_decides_the_rest(check, with_case):
    in_fp8 = """
        agg sum value cr0 aaq0;;
        acc.max aaq0;;
        acc.add_aaq aaq0; bkpt;;
        ^^^^^^^^^^^^^^^^ float-as-integer
    """
    check(in_fp8, path=with_case('mode = "fp8_e5m2"'))
    in_int8 = """
        agg sum inv_sqrt cr0 aaq0;;
        acc.max aaq0; bkpt;;
        ^^^^^^^^^^^^ float-as-integer
    """
    check(in_int8, path=with_case('mode = "int8"'))


def test_a_label_with_a_plus(check):
    check("""
        -1: b +1;;
        +1: bkpt;;
        ^^ unusable-label
    """)
