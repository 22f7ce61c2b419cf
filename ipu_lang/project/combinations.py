"""Multiplying the lists of a case out into one case for each combination."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

from ipu_lang.project.schema import Invalid

_K = TypeVar("_K")

_MAX_COMBINATIONS = 1024


def combinations(lists: Mapping[_K, Sequence[object]]) -> Iterator[dict[_K, int]]:
    """The index to take from each list, last key fastest. Raises `Invalid`."""
    count = math.prod(map(len, lists.values()))
    if not 0 < count <= _MAX_COMBINATIONS:
        raise Invalid(f"make {count} cases, not from 1 to {_MAX_COMBINATIONS}")
    choices = itertools.product(*(range(len(items)) for items in lists.values()))
    return (dict(zip(lists, indices, strict=True)) for indices in choices)


def name_suffix(values: Mapping[str, object]) -> str:
    """What tells one combination from the others, like `[rows=2,s=0.5]`."""
    labels = (f"{key}={str(v).lower() if type(v) is bool else v}" for key, v in values.items())
    return f"[{','.join(labels)}]" if values else ""
