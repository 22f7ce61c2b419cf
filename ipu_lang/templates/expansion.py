"""`Expansion`: rendered text and its source map."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Literal, NamedTuple

from ipu_lang.diagnostics import Diagnostic, Fix, Related
from ipu_lang.records import record
from ipu_lang.source import Source, Span


@dataclass(eq=False, slots=True)
class Frame:
    """One call of a macro, one pass of a loop, or one inclusion of a file."""

    kind: Literal["macro", "loop", "include"]
    name: str
    site: Span
    """The tag that calls, loops or includes."""
    parent: Frame | None
    variables: Mapping[str, object] = field(default_factory=dict)
    """A macro's arguments, or a loop's variables."""

    def chain(self) -> Iterator[Frame]:
        """This frame, then those around it."""
        frame: Frame | None = self
        while frame:
            yield frame
            frame = frame.parent

    @property
    def calls(self) -> tuple[Span, ...]:
        """The sites of the macro calls and includes, innermost first, as in a diagnostic."""
        sites = dict.fromkeys(f.site for f in reversed([*self.chain()]) if f.kind != "loop")
        return tuple(reversed(sites))

    def describe(self) -> str:
        if self.kind == "macro":
            return f"in macro `{self.name}`, called"
        if self.kind == "include":
            return "in a file included"
        shown = [f"{k} = {v!r:.24}" for k, v in self.variables.items() if _is_brief(v)]
        return f"with {', '.join(shown)}, in the loop" if shown else "in the loop"


def _is_brief(value: object) -> bool:
    return isinstance(value, str) or (isinstance(value, int) and value.bit_length() <= 64)


class Piece(NamedTuple):
    """A run of rendered text with a single origin."""

    length: int
    span: Span
    frame: Frame | None
    literal: bool
    """Whether it is the text of `span` itself. If not, `span` is the tag that printed it."""
    undefined: str = ""
    """An undefined name that counted as empty in that tag."""


@record
class Origin:
    span: Span
    frame: Frame | None
    literal: bool
    """Whether the author wrote this very text, so that an edit of `span` changes just that."""

    @property
    def frames(self) -> list[Frame]:
        """Innermost first."""
        return list(self.frame.chain()) if self.frame else []

    @property
    def related(self) -> tuple[Related, ...]:
        # Keyed by site, so that a recursion is shown once.
        sites = {frame.site: frame for frame in reversed(self.frames)}
        return tuple(
            Related(site, frame.describe(), expansion=True, is_loop=frame.kind == "loop")
            for site, frame in reversed(sites.items())
        )


@record
class UndefinedUse:
    name: str
    origin: Origin
    suggestion: str | None
    reason: str = ""
    """Why it has no value, unless it is simply a name that nothing sets."""
    only_tested: bool = False
    """Whether the template only asks if something optional is there, such as an argument."""
    fix: Fix | None = None
    """One that goes with `reason`."""


def advice_for(suggestion: str | None) -> str:
    """The remedy for an undefined name."""
    return f"did you mean `{suggestion}`?" if suggestion else "set it, or pass it as a define"


@record(eq=False, repr=False)
class Expansion:
    source: Source
    text: str
    pieces: Sequence[Piece]
    included: tuple[Source, ...] = ()
    undefined: tuple[UndefinedUse, ...] = ()
    errors: tuple[Diagnostic, ...] = ()
    """If there are any, `text` is what could be rendered with the failing tags left out."""
    holes: tuple[Span, ...] | None = ()
    """The `{{ }}` and `set` tags that were left out, or None if more than those went wrong."""
    variables: Mapping[str, object] = field(default_factory=dict, repr=False)
    folders: tuple[Path, ...] = ()
    """These two are what it was rendered with, which only the caller knew."""

    @cached_property
    def starts(self) -> list[int]:
        """The offset in `text` of each piece, and then the length of `text`."""
        return [0, *accumulate(piece.length for piece in self.pieces)]

    def origin(self, start: int, end: int) -> Origin:
        """Where the author wrote `text[start:end]`."""
        if not self.text:
            return Origin(self.source.span(0), None, literal=False)
        first = bisect_right(self.starts, min(start, len(self.text) - 1)) - 1
        end = min(end, len(self.text))
        if end <= self.starts[first + 1]:
            return self._part(first, start, end)
        parts = [self._part(i, start, end) for i in range(first, bisect_left(self.starts, end))]
        # Text put together from several pieces: all that lies between them, if they are in order
        # and at one level; else the first tag that had a hand in it.
        lead = next((part for part in parts if not part.literal), parts[0])
        spans = [
            p.span for p in parts if p.frame is lead.frame and p.span.source is lead.span.source
        ]
        whole = Span(lead.span.source, min(s.start for s in spans), max(s.end for s in spans))
        if whole.line != lead.span.line:
            whole = Span(whole.source, lead.span.start, whole.end)
        return Origin(whole, lead.frame, literal=False)

    def offsets(self, source: Source, offset: int) -> Iterator[int]:
        """Each place in `text` that came from a character of a source. A tag counts as one."""
        for piece, start in zip(self.pieces, self.starts, strict=False):
            if piece.span.start <= offset < piece.span.end and piece.span.source == source:
                yield start + offset - piece.span.start if piece.literal else start

    def joints(self, start: int, end: int) -> list[int]:
        """Where one piece meets the next inside `text[start:end]`."""
        return self.starts[bisect_right(self.starts, start) : bisect_left(self.starts, end)]

    def undefined_between(self, start: int, end: int) -> str | None:
        """An undefined name that printed as nothing in `text[start:end]` or at its edges."""
        nearby = self.pieces[bisect_left(self.starts, start) : bisect_right(self.starts, end)]
        return next((piece.undefined for piece in nearby if piece.undefined), None)

    def _part(self, index: int, start: int, end: int) -> Origin:
        _, span, frame, literal, _ = self.pieces[index]
        if literal:
            shift = span.start - self.starts[index]
            span = Span(span.source, max(start + shift, span.start), min(end + shift, span.end))
        return Origin(span, frame, literal)


def verbatim(source: Source) -> Expansion:
    size = len(source.text)
    return Expansion(source, source.text, [Piece(size, source.span(0, size), None, literal=True)])


def refused(source: Source, problem: str) -> Expansion:
    error = Diagnostic("template", problem, source.span(0))
    return Expansion(source, "", [], errors=(error,), holes=None)
