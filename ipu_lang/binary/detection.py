"""Revision detection for machine code, which does not record its revision."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence

from ipu_lang.isa import REVISIONS, Revision
from ipu_lang.isa.encoding import decode_slot, is_canonical


class AmbiguousRevisionWarning(UserWarning):
    """Machine code is valid in several revisions, and means something else in each."""


def detect_revision(
    readings: Mapping[str, Sequence[int]], *, strict: bool = True, expected: str | None = None
) -> str | None:
    """Pick the revision under which every word is canonical: the expected one, or the first.

    `readings` has the words as each candidate splits the file. Unless `strict`, hand-made words are
    accepted too: as the expected revision's, or else as those of the one they look most like.
    """
    fitting = [name for name, words in readings.items() if _all_canonical(REVISIONS[name], words)]
    if expected in fitting:
        return expected
    if fitting:
        _warn_if_ambiguous({name: readings[name] for name in fitting})
        return fitting[0]
    if strict:
        return None
    return expected or max(
        readings, key=lambda name: _canonical_share(REVISIONS[name], readings[name]), default=None
    )


def _all_canonical(revision: Revision, words: Sequence[int]) -> bool:
    return all(word >= 0 and is_canonical(revision, word) for word in set(words))


def _warn_if_ambiguous(readings: Mapping[str, Sequence[int]]) -> None:
    chosen, *others = readings
    meaning = _meaning(REVISIONS[chosen], readings[chosen]) if others else None
    differing = [name for name in others if _meaning(REVISIONS[name], readings[name]) != meaning]
    if differing:
        message = (
            f"this machine code is read as revision {chosen}, but is also valid, with another "
            f"meaning, in {' and '.join(differing)}; name its revision with --isa or IPU_ISA"
        )
        warnings.warn(message, AmbiguousRevisionWarning, stacklevel=2)


def _meaning(revision: Revision, words: Sequence[int]) -> list[list[object]]:
    slots = revision.slots_in_running_order
    bundles = ((decode_slot(revision, slot, word) for slot in slots) for word in words)
    return [[o and (o.instruction.behaviour, o.codes) for o in bundle] for bundle in bundles]


def _canonical_share(revision: Revision, words: Sequence[int]) -> tuple[float, float]:
    """The share of canonical words, and of canonical slots."""
    whole = sum(is_canonical(revision, word) for word in words)
    slots = sum(_canonical_slots(revision, word) for word in words) / len(revision.slots)
    return whole / len(words), slots / len(words)


def _canonical_slots(revision: Revision, word: int) -> int:
    operations = (decode_slot(revision, slot, word) for slot in revision.slots)
    return sum(o is not None and o.bits == word & o.slot.bits.mask for o in operations)
