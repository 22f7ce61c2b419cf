"""Diagnostics and their fixes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import islice
from typing import Literal

from ipu_lang.records import record
from ipu_lang.source import Source, Span

Severity = Literal["error", "warning", "hint"]

MAX_ERRORS = 500
"""Of one stage. More would take time, and help nobody."""

_MAX_RELATED = 8
_MAX_CANDIDATES = 1024


class Cause(Enum):
    """The cause of an error, where a later stage needs more than the error's code."""

    INVALID_CHARACTER = auto()
    """One character that is wrong whatever surrounds it."""
    UNDEFINED_NAME = auto()
    """An undefined template name printed nothing in the instruction."""


@record
class Edit:
    span: Span
    text: str


@record
class Fix:
    title: str
    edits: tuple[Edit, ...]
    guess: bool = False
    """Whether the author may well have meant something else, so that only they should apply it."""
    alternatives: tuple[Fix, ...] = ()
    """The other readings of the same mistake."""

    @classmethod
    def replacing(cls, span: Span, text: str, title: str | None = None) -> Fix:
        return cls(title or f"Replace with `{text}`", (Edit(span, text),))

    def or_else(self, *others: Fix | None) -> Fix:
        """Make this a guess, to be offered beside the other readings that have a fix."""
        alternatives = tuple(replace(other, guess=True) for other in others if other)
        return replace(self, guess=True, alternatives=alternatives)


@record
class Related:
    """Another place that explains a diagnostic."""

    span: Span
    message: str
    expansion: bool = False
    """True for the macro call, loop or include through which the text was reached."""
    is_loop: bool = False


@dataclass(frozen=True)
class Diagnostic:
    code: str
    problem: str
    span: Span
    remedy: str = ""
    severity: Severity = "error"
    related: tuple[Related, ...] = ()
    fix: Fix | None = None
    cause: Cause | None = field(default=None, kw_only=True)
    occurrences: tuple[Diagnostic, ...] = field(default=(), kw_only=True, compare=False, repr=False)
    """If `merged` made it of several: the first for each chain of calls."""

    @property
    def calls(self) -> tuple[Span, ...]:
        """The macro calls and includes that lead to it, innermost first."""
        return tuple(place.span for place in self.related if place.expansion and not place.is_loop)

    @property
    def message(self) -> str:
        return f"{self.problem}; {self.remedy}" if self.remedy else self.problem

    @property
    def fixes(self) -> tuple[Fix, ...]:
        """Every reading that has a fix, starting with `fix`."""
        return (self.fix, *self.fix.alternatives) if self.fix else ()

    @property
    def file(self) -> str | None:
        path = self.span.source.path
        return None if path is None else str(path)

    @property
    def line(self) -> int:
        return self.span.line

    @property
    def column(self) -> int:
        return self.span.column

    @property
    def end_line(self) -> int:
        return self.span.end_line

    @property
    def end_column(self) -> int:
        return self.span.end_column

    def also(self, *places: Related) -> Diagnostic:
        """The same diagnostic, with those of `places` that it does not have yet."""
        known = {place.span for place in self.related}
        more = (place for place in places if place.span not in known)
        return replace(self, related=(*self.related, *more))

    def __str__(self) -> str:
        return f"{self.span}: {self.severity}[{self.code}]: {self.message}"


class DiagnosticError(ValueError):
    """A file cannot be used; `diagnostics` says why, errors first."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = sorted(diagnostics, key=lambda d: d.severity != "error")
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


class AssemblyError(DiagnosticError):
    """The source does not assemble."""


def errors(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    return [d for d in diagnostics if d.severity == "error"]


def merged(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Each mistake once, in source order, however often a macro or loop repeats its text."""
    unique: dict[tuple[str, Source, int], Diagnostic] = {}
    by_calls: dict[tuple[str, Source, int], dict[tuple[Span, ...], Diagnostic]] = defaultdict(dict)
    for diagnostic in diagnostics:
        # Not by its end, which moves if a tag there prints something only some of the time.
        key = (diagnostic.code, diagnostic.span.source, diagnostic.span.start)
        first = unique.setdefault(key, diagnostic)
        if first is not diagnostic and len(first.related) < _MAX_RELATED:
            unique[key] = first.also(*diagnostic.related)
        for occurrence in diagnostic.occurrences or (diagnostic,):
            by_calls[key].setdefault(occurrence.calls, occurrence)
    for key, occurrences in by_calls.items():
        if len(occurrences) > 1:
            unique[key] = replace(unique[key], occurrences=tuple(occurrences.values()))
    return sorted(unique.values(), key=lambda d: (d.span.source.name, d.span.start))


def edited(source: Source, edits: Iterable[Edit]) -> str:
    """The text of a source after those of `edits` that are to it. They must not overlap."""
    own = dict.fromkeys(edit for edit in edits if edit.span.source == source)
    parts, done = [], 0
    for edit in sorted(own, key=lambda edit: (edit.span.start, edit.span.end)):
        assert edit.span.start >= done, "edits overlap"
        parts += [source.text[done : edit.span.start], edit.text]
        done = edit.span.end
    return "".join([*parts, source.text[done:]])


def closest(word: str, candidates: Iterable[str]) -> str | None:
    """The candidate that `word` most likely misspells, if any."""
    from difflib import get_close_matches

    by_folded = {name[:80].casefold(): name for name in islice(candidates, _MAX_CANDIDATES)}
    matches = get_close_matches(word[:80].casefold(), by_folded, n=1, cutoff=0.65)
    return by_folded[matches[0]] if matches else None


def did_you_mean(word: str, candidates: Iterable[str]) -> str:
    """A remedy that names the closest candidate, or nothing."""
    match = closest(word, candidates)
    return f"did you mean `{match}`?" if match else ""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


def quoted(text: str) -> str:
    """A user's text for a message: shortened, on one line, and free of control characters."""
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[:60])
    return f"`{shown}...`" if len(text) > 60 else f"`{shown}`"


def printable(text: str) -> str:
    """Text that cannot steer a terminal, with one character in place of each but a tab."""
    return "".join(
        "    " if c == "\t" else c if c.isprintable() else " " if c.isspace() else "\ufffd"
        for c in text
    )


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))
