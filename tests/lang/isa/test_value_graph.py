"""Interning, substitution and simplification of value graphs."""

import gc
import math
import pickle
import random
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from ipu_lang.isa.constant_folding import fold
from ipu_lang.isa.registers import Storage, contents
from ipu_lang.isa.rewriting import linear_form, simplify, substitute
from ipu_lang.isa.values import (
    F32,
    FALSE,
    INT,
    LANE_INDEX,
    TRUE,
    U32,
    const,
    element,
    maximum,
    part,
    select,
    signed,
    window,
)

WORDS = contents(Storage("words", U32, 3))
X, Y, Z = (element(WORDS, index) for index in range(3))
RING = contents(Storage("ring", F32, 512))


def test_a_node_keeps_its_identity_however_many_others_are_built():
    first = X + 1
    for number in range(10_000):
        Y + number
    assert X + 1 is first


def test_float_constants_are_told_apart_by_their_bits():
    assert const(0.5, F32) is const(0.5, F32)
    assert const(math.nan, F32) is const(float("nan"), F32)
    assert const(0.0, F32) is not const(-0.0, F32)
    assert const([0.0, 1.0], F32) is not const([-0.0, 1.0], F32)
    assert const([1, 2], F32) is const([1.0, 2.0], F32)


def test_a_truth_does_not_take_the_place_of_a_number():
    assert type(const(True, INT).attr) is int
    assert const(1, TRUE.kind) is TRUE


def test_an_unused_node_is_freed():
    node = weakref.ref(const([1.5, 2.5, 3.5], F32))
    gc.collect()
    assert node() is None


def test_threads_get_the_same_nodes():
    def build(_):
        return [const([float(number), 0.25], F32) for number in range(2000)]

    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(build, range(4))
    assert all(other == first for other in others)


def test_a_pickled_node_comes_back_interned():
    assert pickle.loads(pickle.dumps(X * 3 + Y)) is X * 3 + Y


def test_substitution_is_simultaneous():
    assert substitute(X - Y, {X: Y, Y: X}) is Y - X


def test_substitution_folds_constants_and_branches():
    assert substitute(signed(X + 1) < 5, {X: const(2**32 - 2)}) is TRUE
    assert substitute(window(RING, X), {X: const(128)}) is part(RING, 128)


def test_substitution_refuses_another_type():
    with pytest.raises(TypeError, match="type"):
        substitute(X + 1, {X: const(1.0, F32)})


def test_substitution_handles_a_deep_graph():
    value = X
    for _ in range(5000):
        value = value + Y
    assert substitute(value, {X: const(1), Y: const(2)}) is const(10_001)


@pytest.mark.parametrize(
    ("value", "simplest"),
    [
        ((X + 1) + Y - X, Y + 1),
        (X + X + X, X * 3),
        ((((X + 1) & 0xFFFF) + 1) & 0xFF, (X + 2) & 0xFF),
        ((X + 1 - 1).ne(X), FALSE),
        (select(X < Y, Z + 0, Z), Z),
        (~~(X < Y), X < Y),
        (element(LANE_INDEX, X - X + 7), const(7)),
    ],
    ids=repr,
)
def test_simplify_gives_the_simplest_node(value, simplest):
    assert simplify(value) is simplest


def test_a_narrower_inner_mask_stays():
    value = ((X & 0xFF) + 1) & 0xFFFF
    assert simplify(value) is value


def test_float_arithmetic_is_left_alone():
    x = element(RING, 0)
    for value in ((x + 1.0) + 1.0, x - x, x * 1.0, x.eq(x), x + 0.0):
        assert simplify(value) is value


def test_linear_form_gives_coefficients_and_a_constant():
    assert linear_form((X - Y) * 2 + 5 + Y) == ({X: 2, Y: -1}, 5)


def random_integer(rng, depth):
    if depth == 0:
        return rng.choice([X, Y, Z, const(rng.randint(-9, 300))])
    a, b = (random_integer(rng, rng.randrange(depth)) for _ in range(2))
    return rng.choice(
        [
            a + b,
            a - b,
            a * rng.randint(-3, 3),
            a & rng.choice([0xFF, 0x180, 0xFFFF_FFFF]),
            signed(a, rng.choice([8, 32])),
            maximum(a, b),
            select(a < b, a, b),
        ]
    )


def test_rewriting_keeps_the_value_of_random_expressions():
    rng = random.Random(0)
    for _ in range(500):
        value = random_integer(rng, 5)
        words = [rng.choice([0, 1, 255, 2**31, 2**32 - 1, rng.getrandbits(32)]) for _ in range(3)]
        expected = fold(value, lambda _, index, words=words: words[index])
        constants = dict(zip((X, Y, Z), map(const, words), strict=True))
        assert substitute(value, constants).constant == expected
        assert substitute(simplify(value), constants).constant == expected
