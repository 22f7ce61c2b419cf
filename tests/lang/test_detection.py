import random

import pytest

import ipu_lang
from ipu_lang.analysis import analyse
from ipu_lang.isa import REVISIONS
from ipu_lang.source import Source
from tests.lang.programs import SOURCES, random_program, with_aliases

KERNELS = {
    "2026.03": "set lr1 0;;\ntop: mult.ee r0 lr0 lr0 lr0; acc;;\nblt lr1 lr2 top;;\nbkpt;;\n",
    "2026.08": "top: MULT.RC.VS lr0 0 lr0 cr15; ACC.ADD;;\nBLT lr1 cr2 top;;\nBKPT;;\n",
    "2026.10": "1: MULT.RC.VS lr0 0 lr0 cr15.L cr14.L; ACC.ADD;;\nBNE lr1 cr2 1b;;\nHALT;;\n",
}
TYPED = "{% set p = 'lr1' %}{% if p %}acc; BKPT;; HALT;; SET {{ p }} lr2;;{% endif %}\n"


def detected(text, previous=None):
    return analyse(Source(text), previous_isa=previous).revision.name


@pytest.mark.parametrize("isa", REVISIONS)
def test_the_revision_of_a_random_program_is_detected(isa):
    rng = random.Random(isa)
    for _ in range(5):
        assert detected(with_aliases(random_program(rng, isa, 8))) == isa


def test_a_source_is_taken_for_another_revision_only_if_that_wins_the_tie():
    order = list(REVISIONS)
    for isa, text in SOURCES:
        assert order.index(ipu_lang.assemble(text).isa) <= order.index(isa)


@pytest.mark.parametrize(
    ("text", "isa"),
    [
        ("bkpt;;", "2026.08"),
        ("set lr1 5;;", "2026.03"),
        ("SET lr1 lr2;;", "2026.10"),
        ("incr lr1 $1;;", "2026.03"),
        ("HALT; INC lr0 999;; INC lr1 999;; FOO;;", "2026.10"),
        ("incr lr1 {{ 1 // 0 }};;", "2026.03"),
        ("set lr0 1\nset lr1 2\nincr lr0 1\nbkpt", "2026.03"),
        ("", "2026.08"),
    ],
)
def test_fewest_unknown_mnemonics_then_fewest_errors(text, isa):
    assert detected(text) == isa


@pytest.mark.parametrize("isa", REVISIONS)
def test_the_detected_revision_is_stable_during_typing(isa):
    kernel = KERNELS[isa]
    for end in range(len(TYPED)):
        assert detected(TYPED[:end] + "\n" + kernel, isa) == isa
    last = kernel.rindex("\n", 0, -1)
    for end in range(last, len(kernel)):
        assert detected(kernel[:end], isa) == isa


@pytest.mark.parametrize("isa", REVISIONS)
@pytest.mark.parametrize("previous", REVISIONS)
def test_the_detected_revision_follows_a_pasted_kernel(isa, previous):
    assert detected(KERNELS[isa], previous) == isa
    with_a_mistake = random_program(random.Random(0), isa, 20) + "FOO {{ rows }};;"
    assert detected(with_a_mistake, previous) == isa
