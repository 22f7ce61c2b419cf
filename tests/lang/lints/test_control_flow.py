import re

import ipu_lang

CODES = {"endless-loop", "unreachable-code", "missing-halt"}


def test_a_loop_that_never_steps_what_it_tests(check):
    check("""
        outer: SET lr1 cr0;;
        inner: INC lr2 1;;
        BLT lr1 cr3 inner;;
        ^^^^^^^^^^^^^^^^^ endless-loop: tests lr1 and cr3
        BLT lr2 cr4 outer;;
        BKPT;;
    """)


def test_a_loop_that_tests_at_its_top(check):
    check("""
        top: BGE lr1 lr2 done;;
             ^^^^^^^^^^^^^^^^ endless-loop
        INC lr3 1; B top;;
        done: BKPT;;
    """)


def test_loops_that_share_a_label_are_judged_apart(check):
    check("""
        top: BLT lr1 cr3 top;;
             ^^^^^^^^^^^^^^^ endless-loop
        INC lr1 1; BLT lr1 cr4 top;;
        BKPT;;
    """)


def test_loops_that_can_end(check):
    check("top: DEC lr2 1; BLT lr1 lr2 top;; BKPT;;")
    check("top: ADDBI lrd2 1; BLT lr3 cr2 top;; BKPT;;")
    check("top: INC lr1 1; BGE lr1 cr2 done;; BNZ cr3 top;; done: BKPT;;")
    check("top: BZ cr5 skip;; INC lr2 1;; skip: INC lr1 1; BLT lr1 cr2 top;; BKPT;;")
    check("BZ cr5 middle;; top: INC lr1 1;; middle: BLT lr1 cr2 top;; BKPT;;")


def test_a_loop_with_no_exit(check):
    check("""
        top: INC lr1 1;;
        B top;;
        ^^^^^ endless-loop: has no exit
    """)


def test_each_stretch_of_unreachable_code_is_reported_once(check):
    check("""
        B done;;
        INC lr1 1; INC lr2 1;;
        ^^^^^^^^^^^^^^^^^^^^ unreachable-code: nor can the next
        spin: B spin;;
        done: BKPT;;
        INC lr1 1;;
        ^^^^^^^^^ unreachable-code
    """)


def test_code_that_a_register_may_lead_to_is_reachable(check):
    check("BR cr2;; INC lr1 1; BKPT;; INC lr2 1; BKPT;;")
    check("SET lr1 cr0;; BZ lr1 done;; INC lr2 1;; done: BKPT;;")


def test_running_off_the_end(check):
    check(
        """
        top: INC lr1 1;;
            BLT lr1 cr2 top;;
            ^^^^^^^^^^^^^^^ missing-halt: idles for 1022 cycles
        """,
        fixed="top: INC lr1 1;;\n    BLT lr1 cr2 top;;\n    BKPT;;\n",
    )
    check("incr lr1 1 # one\n^^^^^^^^^^ missing-halt", fixed="incr lr1 1;;\nbkpt;; # one\n")


def test_branching_past_the_end(check):
    check("""
        BZ lr1 +5;;
        ^^^^^^^^^ missing-halt: leads to address 5
        BKPT;;
    """)


def test_the_last_bundle_need_not_be_the_halt(check):
    check("top: BGE lr1 cr2 done;; B step;; done: BKPT;; step: INC lr1 1; B top;;")
    check("INC lr1 1;;" * 1024)


def test_2026_10_faults_past_the_end():
    [certain] = ipu_lang.check("INC lr1 1;;", isa="2026.10")
    assert (certain.code, certain.severity) == ("missing-halt", "error")
    assert certain.fix.edits[0].text == "\nHALT;;\n"
    [possible] = ipu_lang.check("BZ lr1 1f;; HALT;; 1: INC lr1 1;;")
    assert (possible.code, possible.severity) == ("missing-halt", "warning")


def test_a_loop_with_two_ways_back(check):
    text = """
        top: BGE lr1 cr2 done;;
             ^^^^^^^^^^^^^^^^ endless-loop: tests lr1 and cr2
        BZ lr2 even;;
        DEC lr2 1; B top;;
        even: INC lr2 1; B top;;
        done: BKPT;;
    """
    check(text)
    check(re.sub(r".*\^.*\n", "", text).replace("even:", "even: INC lr1 1;"))
