"""Tests written as annotated source.

`$0` is the cursor. A line of carets marks a range of the line above it, and is no part of the
source; a `|` marks an empty range. After the carets come a code, then optionally a colon and some
words that the message must hold:

    check('''
        INC lr0 300;;
                ^^^ out-of-range: 0 to 255
    ''')
"""

import re
from dataclasses import dataclass
from textwrap import dedent

import ipu_lang
from ipu_lang.diagnostics import edited
from ipu_lang.source import Source, Span

_MARK = re.compile(r"( *)(\^+|\|)(?: +([^\s:]+):? *(.*))?")


@dataclass(frozen=True)
class Mark:
    span: Span
    code: str
    words: str


@dataclass(frozen=True)
class Annotated:
    source: Source
    cursor: int | None
    """An offset into the source."""
    marks: list[Mark]

    @property
    def text(self):
        return self.source.text

    def spans(self, code=None):
        return [mark.span for mark in self.marks if code in (None, mark.code)]


def clean(text):
    """A triple-quoted string without its indentation and first line end."""
    return dedent(text).removeprefix("\n")


def annotate(text, path=None):
    """Carets line up with the line above as it is written, `$0` included."""
    plain, cursor, found, line, start = "", None, [], "", 0
    for written in re.findall(r"[^\n]*\n|[^\n]+", clean(text)):
        if mark := _MARK.fullmatch(written.rstrip()):
            ends = (mark.start(2), mark.start(2) + mark[2].count("^"))
            offsets = [start + end - 2 * line[:end].count("$0") for end in ends]
            found.append((offsets, mark[3] or "", mark[4] or ""))
            continue
        line, start = written, len(plain)
        if "$0" in line:
            assert cursor is None, "there is more than one cursor"
            cursor = start + line.index("$0")
        plain += line.replace("$0", "", 1)
    source = Source.of(plain, path)
    return Annotated(source, cursor, [Mark(source.span(*at), *rest) for at, *rest in found])


def check(text, diagnose=ipu_lang.check, *, fixed=None, path=None, **options):
    """Assert that `diagnose(text, path=path, **options)` finds what is marked, and nothing else.

    With `fixed`, also assert that all the fixes together give that text. Returns the diagnostics.
    """
    annotated = annotate(text, path)
    diagnostics = list(diagnose(annotated.text, path=path, **options))
    assert_marked(annotated, diagnostics)
    if fixed is not None:
        edits = [edit for d in diagnostics if d.fix for edit in d.fix.edits]
        result = edited(annotated.source, edits)
        assert result == clean(fixed), f"the fixes give\n{result}"
    return diagnostics


def assert_marked(annotated, diagnostics):
    """A diagnostic that spans lines is marked on its first."""
    found = sorted(diagnostics, key=lambda d: _place(d.span, d.code))
    marks = sorted(annotated.marks, key=lambda mark: _place(mark.span, mark.code))
    report = "\n".join([f"found {len(found)}:", *(_drawn(d) for d in found)])
    assert [_place(d.span, d.code) for d in found] == [_place(m.span, m.code) for m in marks], (
        report
    )
    for diagnostic, mark in zip(found, marks, strict=True):
        assert mark.words in diagnostic.message, f"no {mark.words!r} in {diagnostic.message!r}"


def _place(span, code):
    return span.line, span.column, len(span.text.split("\n")[0]), code


def _drawn(diagnostic):
    line, column, width, code = _place(diagnostic.span, diagnostic.code)
    carets = " " * (column - 1) + ("^" * width or "|")
    return f"{diagnostic.span.source.line_span(line).text}\n{carets} {code}: {diagnostic.message}"
