import pytest

CODES = {"unseeded-accumulator", "unused-result", "missing-stage", "mask-not-loaded"}

MULT = "MULT.VE lr0 cr1 0 lr0 cr15"


def test_an_accumulator_that_is_not_seeded(check):
    check(f"""
        top: {MULT};
        ACC.ADD; INC lr1 1; BLT lr1 cr3 top;;
        ^^^^^^^ unseeded-accumulator
        {MULT};
        AGG.SUM lr2 cr15; STR_ACC_REG lr0 cr4; BKPT;;
        ^^^^^^^^^^^^^^^^ unseeded-accumulator
    """)


def test_a_seed_that_a_branch_can_skip(check):
    check(f"""
        {MULT}; BEQ lr1 cr2 add;;
        ACC.ADD.FIRST;;
        add: ACC.MAX; STR_ACC_REG lr0 cr4; BKPT;;
             ^^^^^^^ unseeded-accumulator: on some path
    """)


@pytest.mark.parametrize(
    "seed",
    [
        "ACC.SUB.FIRST",
        "AGG.MAX.FIRST lr1 cr0",
        "ACC.STRIDE 16 on on lr1",
        "ACC.RESHAPE lrd2 lrd4 0",
    ],
)
def test_what_seeds_an_accumulator(check, seed):
    check(f"{MULT};; {seed};; ACC.ADD; STR_ACC_REG lr0 cr4; BKPT;;")


def test_a_loop_that_seeds_on_its_first_pass(check):
    check(f"""
        SET lr1 cr0;;
        top: {MULT}; BNZ lr1 add;;
        ACC.ADD.FIRST; B next;;
        add: ACC.ADD;;
        next: INC lr1 1; BLT lr1 cr3 top;;
        STR_ACC_REG lr0 cr4; BKPT;;
    """)


def test_seeds_in_2026_03(check):
    check("reset_acc;; mult.ve.cr lr0 lr0 lr0 cr2; acc;; str_acc_reg lr0 cr3; reset_acc; bkpt;;")
    check("""
        agg sum value cr0 aaq0; bkpt;;
        ^^^^^^^^^^^^^^^^^^^^^^ unseeded-accumulator
    """)


def test_storing_the_reset_accumulator_writes_zeros(check):
    check("STR_ACC_REG lr0 cr2; BKPT;;")
    check("ACTIVATE.QUANTIZE identity cr15.L cr14.L cr2 lr0; HALT;;")


def test_results_that_are_overwritten_or_left_behind(check):
    check(f"""
        MULT.EE lr0 cr1 0 lr0 cr15;;
        ^^^^^^^^^^^^^^^^^^^^^^^^^^ unused-result: the products
        {MULT};
        ACC.MAX.FIRST;;
        ^^^^^^^^^^^^^ unused-result: the accumulator
        ACC.ADD.FIRST; ACTIVATE.QUANTIZE relu cr15; BKPT;;
                       ^^^^^^^^^^^^^^^^^^^^^^^^^^^ unused-result: the activation
    """)


def test_a_product_may_wait_and_the_last_of_a_loop_be_dropped(check):
    check(f"""
        {MULT};;
        ACC.ADD.FIRST;;
        top: ACC.ADD;;
        {MULT}; INC lr1 1; BLT lr1 cr3 top;;
        STR_ACC_REG lr0 cr4; BKPT;;
    """)


def test_so_may_the_last_of_an_unrolled_loop(check):
    check("""
        MULT.VE lr0 cr1 0 lr0 cr15; ACC.ADD.FIRST;;
        {% for i in range(3) %}
        ACC.ADD;; MULT.VE lr0 cr1 0 lr0 cr15;;
        {% endfor %}
        STR_ACC_REG lr0 cr4; BKPT;;
    """)


def test_a_write_to_some_lanes_keeps_the_others_alive(check):
    check(f"""
        {MULT}; ACC.ADD.FIRST;;
        AGG.SUM.FIRST lr1 cr15;;
        ACC.STRIDE 16 on on lr2; STR_ACC_REG lr0 cr4; BKPT;;
    """)


def test_a_computed_branch_may_lead_to_a_reader(check):
    check(f"B go;; ACC.ADD.FIRST; STR_ACC_REG lr0 cr4; BKPT;; go: {MULT}; BR lr5;;")


def test_a_reshape_of_2026_08_does_not_see_the_multiply_beside_it(check):
    check("""
        MULT.VE lr0 cr1 0 lr0 cr15;
        ^^^^^^^^^^^^^^^^^^^^^^^^^^ unused-result: reads the old mult_res
        ACC.RESHAPE lrd2 lrd4 0; STR_ACC_REG lr0 cr4; BKPT;;
        ^^^^^^^^^^^^^^^^^^^^^^^ missing-stage: does not see the multiply in its bundle
    """)
    check("""
        MULT.VE lr0 cr1 0 lr0 cr15.L cr14.L; ACC.RESHAPE lrd2 lrd4 0;
        ACTIVATE.EXACT identity cr15.L cr4 lr0; HALT;;
    """)


def test_a_store_of_2026_03_does_not_see_the_stage_beside_it(check):
    check("""
        mult.ve.cr lr0 lr0 lr0 cr2; acc.first;
        aaq; xmem.store_aaq_result lr0 cr3; bkpt;;
        ^^^ unused-result
             ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ missing-stage
    """)


def test_stages_that_nothing_feeds(check):
    check("""
        ACC.ADD.FIRST; STR_ACC_REG lr0 cr4;;
        ^^^^^^^^^^^^^ missing-stage: no multiply
        STR_POST_AAQ_REG lr0 cr3; BKPT;;
        ^^^^^^^^^^^^^^^^^^^^^^^^ missing-stage: no activation
    """)


def test_a_loop_may_store_what_its_previous_pass_activated(check):
    check(f"""
        top: STR_POST_AAQ_REG lr1 cr3;;
        {MULT}; ACC.ADD.FIRST; ACTIVATE.QUANTIZE relu cr15; INC lr1 1; BLT lr1 cr4 top;;
        BKPT;;
    """)


def test_a_mask_that_is_not_loaded(check):
    check("""
        MULT.VE lr0 cr1 2 lr0 cr15; ACC.ADD.FIRST;;
        ^^^^^^^^^^^^^^^^^^^^^^^^^^ mask-not-loaded: mask 2
        LDR_MULT_MASK_REG lr0 cr2; MULT.VE lr0 cr1 2 lr0 cr15; ACC.ADD; STR_ACC_REG lr0 cr4; BKPT;;
    """)


def test_2026_10_needs_the_mask_a_bundle_earlier(check):
    check("""
        LD.MASK lr0 cr2;
        MULT.VE lr0 cr1 2 lr0 cr15.L cr14.L; ACC.ADD.FIRST;;
        ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ mask-not-loaded: takes effect only in the next bundle
        MULT.VE lr0 cr1 2 lr0 cr15.L cr14.L; ACC.ADD; ACTIVATE.EXACT relu cr15.L cr4 lr0; HALT;;
    """)


def test_2026_03_picks_the_mask_with_an_lr(check):
    check("""
        set lr1 1; set lr2 8;;
        mult.ve.cr lr0 lr1 lr0 cr2; acc.first;;
        ^^^^^^^^^^^^^^^^^^^^^^^^^^ mask-not-loaded: that lr1 picks
        mult.ve.cr lr0 lr2 lr0 cr2; acc;;
        mult.ve.cr lr0 lr3 lr0 cr2; acc;;
        str_acc_reg lr0 cr3; bkpt;;
    """)


def test_an_activation_may_fill_the_lanes_that_the_next_leaves(check, with_case):
    text = f"""
        {MULT}; ACC.ADD.FIRST;;
        ACTIVATE.QUANTIZE identity cr15;;
        MARK
        ACTIVATE.QUANTIZE exp2 cr14; STR_POST_AAQ_REG lr0 cr3; BKPT;;
    """
    check(text.replace("MARK", ""))
    marked = text.replace("MARK", "^" * 31 + " unused-result")
    check(marked.replace("cr14", "cr15"))
    check(marked, path=with_case('mode = "int8"'))


def test_a_sum_that_only_its_own_loop_reads(check):
    source = """
        LDR_MULT_REG r0 lr0 cr2;;
        MULT.VE lr0 cr1 0 lr0 cr15; ACC.ADD.FIRST;;
        top: MULT.VE lr0 cr1 0 lr0 cr15; INC lr0 1; BLT lr0 cr2 top;
        ACC.ADD; {};;
        {}
        BKPT;;
    """
    check(source.format("NOP", "^^^^^^^ unused-result"))
    check(source.format("NOP", "STR_ACC_REG lr0 cr3;;"))
    check(source.format("STR_ACC_REG lr0 cr3", ""))


def test_writing_the_identity_needs_no_multiply(check):
    check("AGG.MAX.FIRST lr0 cr0;; AGG.SUM.FIRST lr1 cr0; STR_ACC_REG lr0 cr2; BKPT;;")
