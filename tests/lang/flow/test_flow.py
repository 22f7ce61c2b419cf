import random
from dataclasses import astuple

from ipu_lang.analysis import analyse
from ipu_lang.flow import Flow
from ipu_lang.flow.cfg import Cfg
from ipu_lang.flow.loops import find_loops
from ipu_lang.source import Source

MULT = "MULT.RC.VS lr0 0 lr0 cr15"


def flow_of(text):
    return Flow.of(analyse(Source(text)).listing)


def loops_of(text):
    flow = flow_of(text)
    return [
        (loop.header, sorted(loop.body), *astuple(flow.longest_pass(loop))) for loop in flow.loops
    ]


def test_a_listing_has_one_flow():
    listing = analyse(Source("BKPT;;")).listing
    assert Flow.of(listing) is Flow.of(listing)


def test_nested_loops_have_their_own_bodies_and_passes():
    text = f"""
        outer: SET lr1 cr0;;
        inner: {MULT};;
        INC lr1 1; BLT lr1 cr2 inner;;
        INC lr2 1; BLT lr2 cr3 outer;;
        BKPT;;
    """
    assert loops_of(text) == [(0, [0, 1, 2, 3], 4, 1, True), (1, [1, 2], 2, 1, False)]
    flow = flow_of(text)
    assert [flow.longest_pass(loop).multiplier_use for loop in flow.loops] == [0.25, 0.5]


def test_a_pass_takes_one_side_of_a_branch():
    text = f"""
        top: BZ lr1 short;;
        {MULT};;
        {MULT}; B next;;
        short: {MULT};;
        next: BLT lr1 cr2 top;;
        BKPT;;
    """
    assert loops_of(text) == [(0, [0, 1, 2, 3, 4], 4, 2, True)]


def test_a_loop_entered_at_its_test():
    assert loops_of("B test;; top: INC lr1 1;; test: BLT lr1 cr2 top;; BKPT;;") == [
        (2, [1, 2], 2, 0, False)
    ]


def test_a_backward_branch_need_not_be_a_loop():
    assert loops_of("B start;; done: BKPT;; start: B done;;") == []


def test_a_loop_reached_only_through_a_register():
    assert loops_of("BR lr1;; top: INC lr1 1; BLT lr1 cr2 top;; BKPT;;") == [(1, [1], 1, 0, False)]


def test_the_deepest_nest_needs_no_recursion():
    heads = [f"l{i}: INC lr1 1;;" for i in range(500)]
    tails = [f"BLT lr1 cr2 l{i};;" for i in reversed(range(500))]
    assert len(flow_of("\n".join([*heads, *tails, "BKPT;;"])).loops) == 500


def test_a_body_is_all_below_its_header_that_leads_to_its_latch():
    rng = random.Random(0)
    for _ in range(500):
        size = rng.randint(1, 12)
        graph = Cfg(
            [tuple({at + 1, rng.randrange(size)})[rng.random() < 0.2 :] for at in range(size)]
        )
        entered, left = graph.search_order
        for loop in find_loops(graph):
            top = loop.header
            below = {n for n in range(size) if entered[top] < entered[n] and left[n] < left[top]}
            reached = {loop.latch} - {top}
            for _ in range(size):
                reached |= {n for n in below if reached.intersection(graph.successors[n])}
            assert loop.body == {top, *reached}, graph.targets


def test_constants_survive_where_all_paths_agree():
    flow = flow_of("""
        SET lr1 cr1; SET lr2 cr0; SET lr3 cr2;;
        top: INC lr2 1; ADD lr4 lr1 lr1; BLT lr2 cr3 top;;
        BKPT;;
    """)
    assert flow.constants[2].lr[:5] == (None, 1, None, None, 2)


def test_a_computed_branch_may_arrive_anywhere():
    flow = flow_of("SET lr1 cr1;; INC lr2 1;; SET lr1 cr0; BR lr5;;")
    assert flow.constants[1].lr[1] is None


def test_a_prefetch_reaches_the_next_pass():
    flow = flow_of("""
        LDR_MULT_REG r0 lr0 cr2;;
        LDR_MULT_REG r0 lr0 cr3;;
        LDR_MULT_REG r1 lr0 cr3;;
        top: LDR_MULT_REG r0 lr1 cr2; MULT.VE lr0 cr1 0 lr0 cr15; INC lr1 1; BLT lr1 cr4 top;;
        BKPT;;
    """)
    assert flow.sources_of(3, "r0") == (1, 3)
    assert flow.sources_of(3, "r") == (1, 2, 3)
    assert flow.sources_of(3, "r_cyclic") == ()
    assert flow.sources_of(3, "cr2") == ()


def test_in_2026_03_a_load_beside_the_multiply_is_its_only_source():
    flow = flow_of("ldr_mult_reg r0 lr0 cr2;; ldr_mult_reg r0 lr0 cr3; mult.ee r0 lr0 lr0 lr0;;")
    assert flow.sources_of(1, "r0") == (1,)


def test_a_known_window_sees_only_its_quarters_of_the_ring():
    flow = flow_of("""
        SET lr1 cr0; SET lr2 cr0; LDR_CYCLIC_MULT_REG lr0 cr2 lr1;;
        LDR_CYCLIC_MULT_REG lr0 cr3 lr1;;
        INC lr1 128; LDR_CYCLIC_MULT_REG lr0 cr3 lr1;;
        INC lr1 128; LDR_CYCLIC_MULT_REG lr0 cr3 lr1;;
        MULT.RC.VS lr2 0 lr0 cr15;;
        INC lr2 1; MULT.RC.VS lr2 0 lr0 cr15;;
        MULT.RC.VS lr3 0 lr0 cr15;;
    """)
    assert [flow.sources_of(at, "r_cyclic") for at in (4, 5, 6)] == [(1,), (1, 2), (1, 2, 3)]


def test_free_registers_are_those_that_the_program_does_not_use():
    free = flow_of("ADDBI lrd2 1; SET lr4 cr5.H; BEQ lr6 lr6 +1;; HALT;;").free_registers
    taken = {"lr2", "lr3", "lr4", "lr6", "cr0", "cr1", "cr5"}
    assert set(free) == {f"{bank}{n}" for bank in ("lr", "cr") for n in range(16)} - taken
    free = flow_of("set lr1 0; bkpt;;").free_registers
    assert {"lr0", "cr0"} <= set(free) and not {"lr1", "cr15"} & set(free)
