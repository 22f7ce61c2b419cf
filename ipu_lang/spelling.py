"""Spelling correction, and whether a correction is certain."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from itertools import islice

from ipu_lang.diagnostics import Fix, closest
from ipu_lang.records import record
from ipu_lang.source import Span

_MAX_NAMES = 4
_LONG_WORD = 4  # letters. With fewer, one other letter makes another word: `SUM` and `SUB`


@record
class Correction:
    names: tuple[str, ...]
    """The most likely first."""
    is_certain: bool = False

    def fix(self, span: Span) -> Fix:
        first, *others = (Fix.replacing(span, name) for name in self.names)
        return first if self.is_certain else first.or_else(*others)


def correct(word: str, candidates: Collection[str]) -> Correction | None:
    """Find the candidates that `word` may misspell. One typo for one name is certain."""
    match = closest(word, candidates)
    if match is None:
        return None
    near = one_edit_away(word, candidates)
    names = sorted(near, key=lambda name: name != match) or [match]
    return Correction(tuple(names), len(near) == 1 and _is_typo(word, near[0]))


def one_edit_away(word: str, candidates: Iterable[str]) -> list[str]:
    """List the first few candidates that one added, dropped, changed or moved character gives."""
    return list(
        islice((name for name in candidates if _is_within_one_edit(word, name)), _MAX_NAMES)
    )


def has_same_letters(word: str, name: str) -> bool:
    """Check that two words differ only in case, or in the order of two adjacent letters."""
    _, written, meant = _difference(word, name)
    return not written + meant or (
        len(written) == 2 and written.isalpha() and written[::-1] == meant
    )


def _is_within_one_edit(word: str, name: str) -> bool:
    if abs(len(word) - len(name)) > 1:
        return False
    _, written, meant = _difference(word, name)
    return max(len(written), len(meant)) <= 1 or (len(written) == 2 and written[::-1] == meant)


def _is_typo(word: str, name: str) -> bool:
    """Tell a typo from another word that is one edit away, as `sqrt` is from `rsqrt`."""
    at, written, meant = _difference(word, name)
    if has_same_letters(word, name) or {written, meant} <= {"", ".", "_", "-"}:
        return True
    if at == 0 or re.search(r"\d", written + meant):
        return False
    is_doubled = not meant and written == name[at - 1].lower()
    parts = (part for part in re.finditer("[A-Za-z]+", name) if part.start() < at <= part.end())
    return not written or is_doubled or any(len(part[0]) >= _LONG_WORD for part in parts)


def _difference(word: str, name: str) -> tuple[int, str, str]:
    """Return where two words start to differ, and the part of each that differs, in lower case."""
    at = _common_length(word.lower(), name.lower())
    written, meant = word.lower()[at:], name.lower()[at:]
    tail = _common_length(written[::-1], meant[::-1])
    return at, written[: len(written) - tail], meant[: len(meant) - tail]


def _common_length(first: str, second: str) -> int:
    differences = (i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))
