"""A record behaves as the frozen dataclass with the same fields does."""

import math
import pickle
from dataclasses import dataclass, field, replace
from itertools import product

import pytest

from ipu_lang.records import record


def define(decorator):
    @decorator
    class Label:
        name: object
        address: int = 0
        span: object = field(default=None, compare=False, repr=False)
        uses: list = field(default_factory=list, hash=False)

    return Label


ARGUMENTS = [("a",), ("a", 0, "here"), ("a", 1), ("b",), ("a", 0, None, [1]), (math.nan,)]


@pytest.mark.parametrize("options", [{}, {"eq": False}, {"slots": True}])
def test_equality_hash_and_repr_match_a_frozen_dataclass(options):
    def observed(cls):
        pairs = [(cls(*a), cls(*b)) for a, b in product(ARGUMENTS, repeat=2)]
        return [(a == b, hash(a) == hash(b), repr(replace(a, address=2))) for a, b in pairs]

    assert observed(define(record(**options))) == observed(
        define(dataclass(frozen=True, **options))
    )


@record
class Number:
    value: float

    def __repr__(self):
        return "its own"


def test_one_field_compares_as_a_tuple_does():
    assert Number(math.nan) == Number(math.nan)
    assert Number(1) != 1
    assert define(record)("a") != define(record)("a")


def test_a_record_keeps_its_own_methods_and_pickles():
    assert repr(Number(1)) == "its own"
    assert {pickle.loads(pickle.dumps(Number(1)))} == {Number(1)}
