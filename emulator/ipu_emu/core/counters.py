"""Performance counters, derived from each bundle's execution count."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from ipu_lang.isa import Revision
from ipu_lang.isa.encoding import decode_slot
from ipu_lang.isa.revision import COUNTERS


def count(revision: Revision, words: Sequence[int], runs: Sequence[int]) -> Counter[str]:
    totals = Counter(dict.fromkeys(COUNTERS, 0))
    for word, times in zip(words, runs, strict=False):
        if times:
            for counter in advanced_by(revision, word):
                totals[counter] += times
    totals["idle_cycles"] = sum(runs[len(words) :])
    return totals


@lru_cache(maxsize=4096)
def advanced_by(revision: Revision, word: int) -> tuple[str, ...]:
    """The counters that one run of a bundle advances; a name twice if by two."""
    operations = (decode_slot(revision, slot, word) for slot in revision.slots)
    runnable = (o.instruction for o in operations if o and None not in o.meanings)
    return tuple(instruction.counter for instruction in runnable if instruction.counter)
