"""The verdict on pairs of small programs."""

import pytest

import ipu_lang
from ipu_emu.equivalence import compare
from tests.lang.optimizer.running import prepared

LOAD = "LD.MULT.CYCLIC lr0 cr2 lr0;;"
COPY = "MULT.RC.VE lr0 cr1 0 lr0 cr15.L cr15.H"
STORE = "ACTIVATE.QUANTIZE identity cr15.L cr15.H cr3 lr0"
PLAIN = f"{LOAD} {COPY};; ACC.ADD.FIRST;; {STORE};; HALT;;"


def compared(a, b, mode="fp32", isa="2026.10", **options):
    crs = {2: 4, 3: 9, 15: 0x0148_1080} if isa == "2026.10" else {2: 4, 3: 9}
    machines = (prepared(ipu_lang.assemble(source, isa), mode, crs) for source in (a, b))
    return compare(*machines, **options)


@pytest.mark.parametrize("mode", ["fp32", "nx8"])
def test_packing_bundles_and_renaming_lrs_is_proved(mode):
    packed = f"{LOAD} {COPY}; ACC.ADD.FIRST; {STORE}; HALT;;".replace("lr0", "lr7")
    result = compared(PLAIN, packed, mode)
    assert (result.verdict, result.cycles) == ("proved", (5, 2))


def test_another_quarter_of_the_ring_is_proved():
    moved = f"INC lr1 128; LD.MULT.CYCLIC lr0 cr2 lr1;; {COPY.replace('VE lr0', 'VE lr1')};;"
    assert compared(PLAIN, f"{moved} ACC.ADD.FIRST;; {STORE};; HALT;;").verdict == "proved"


def test_an_activation_of_all_lanes_forgets_what_an_earlier_one_left():
    plain = "ACTIVATE.QUANTIZE relu cr15; STR_POST_AAQ_REG lr0 cr3; BKPT;;"
    assert (
        compared(plain, f"ACTIVATE.QUANTIZE tanh cr15;; {plain}", isa="2026.08").verdict == "proved"
    )


def test_terms_of_another_form_are_tested():
    by_r0, by_itself = (
        PLAIN.replace(COPY, f"LD.MULT r0 lr0 cr2;; {m} lr0 cr15.L cr15.H")
        for m in ("MULT.RC.VV lr0 r0 0", "MULT.RC.VS lr0 0")
    )
    assert compared(by_r0, by_itself).verdict == "proved"
    maximum = PLAIN.replace("ACC.ADD.FIRST", "ACC.ADD.FIRST;; ACC.MAX")
    result = compared(PLAIN, maximum)
    assert result.verdict == "tested" and result.detail.endswith(
        "the case's data and 3 seeded images"
    )


@pytest.mark.parametrize("mode", ["fp32", "nx8"])
def test_a_difference_that_zeros_hide_is_found_on_seeded_data(mode):
    result = compared(
        PLAIN, PLAIN.replace("LD.MULT.CYCLIC lr0 cr2", "\nLD.MULT.CYCLIC lr0 cr1"), mode
    )
    assert (result.verdict, result.detail, result.witness.row) == ("different", "on seeded data", 9)
    assert [side.origin.span.line for side in result.witness.sides] == [1, 2]


def test_a_missing_store_is_a_difference():
    witness = compared(PLAIN, PLAIN.replace(STORE, "NOP")).witness
    assert [side.bundle for side in witness.sides] == [3, None]


def test_the_mask_and_kept_registers_count():
    assert compared(PLAIN, f"LD.MASK lr0 cr2;; {PLAIN}").verdict == "different"
    counting = f"INC lr3 1;; {PLAIN}"
    assert compared(PLAIN, counting).verdict == "proved"
    assert compared(PLAIN, counting, keep=["lr3"]).witness.place == "lr3"


@pytest.mark.parametrize("ending", ["DEC lr1 9;; LD.MULT r0 lr1 cr2;; HALT;;", "top: B top;;"])
def test_a_fault_or_a_hang_of_the_second_program_is_a_difference(ending):
    result = compared("HALT;;", ending, max_cycles=500)
    assert result.verdict == "different" and result.witness.sides[1].value.startswith("a fault")
    assert compared(ending, "HALT;;", max_cycles=500).verdict == "unchecked"


def test_a_run_that_is_too_long_is_tested(monkeypatch):
    monkeypatch.setattr("ipu_emu.equivalence.proof.MAX_CYCLES", 3)
    result = compared(PLAIN, PLAIN)
    assert result.verdict == "tested" and "too long" in result.detail
