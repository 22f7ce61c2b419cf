"""The lexer. Like Jinja it finds the tags first, and then it splits the assembly around them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Literal, cast

from ipu_lang.records import record
from ipu_lang.source import Source, Span
from ipu_lang.source_tree.lexical import (
    BEFORE_KEYWORD,
    COMMENT,
    STRING,
    TAG_CLOSERS,
    TAG_OPENER,
)

TagKind = Literal["expression", "statement", "comment"]
TokenKind = Literal[
    "space",
    "newline",
    "word",
    "label",
    "colon",
    "separator",
    "bundle_end",
    "comment",
    "statement_tag",
    "comment_tag",
    "other",
]

Token = tuple[TokenKind, int, int]
"""A kind, a start and an end. A plain tuple, as an editor makes thousands for each keystroke.

A `word` or `label` includes the `{{ }}` tags that it is spliced from, and a `comment` includes
any tags on the rest of its line. `split_at_tags` takes such a token apart.
"""


@record(slots=True, eq=False)
class Tag:
    """A `{{ }}`, `{% %}` or `{# #}`."""

    span: Span
    kind: TagKind
    keyword: str = ""
    """The first word of a statement."""

    @property
    def is_closed(self) -> bool:
        return self.span.text.endswith(_CLOSERS, 2)

    @property
    def strips_before(self) -> bool:
        """Whether a `-` removes the white space before the tag."""
        return self.span.text.startswith("-", 2)

    @property
    def strips_after(self) -> bool:
        return self.is_closed and self.span.text.endswith("-", 2 + self.strips_before, -2)

    @property
    def body(self) -> Span:
        """The text between the delimiters, without whitespace control and outer white space."""
        text = self.span.text[2 : -2 if self.is_closed else None]
        start = self.span.start + 2 + len(text) - len(text.lstrip("-+").lstrip())
        return self.span.source.span(start, start + len(text.strip("-+").strip()))

    @property
    def arguments(self) -> Span:
        """The body after the keyword."""
        body = self.body
        rest = body.text.removeprefix(self.keyword).lstrip()
        return body.source.span(body.end - len(rest), body.end)


# ---- Tags

_CLOSERS = tuple(TAG_CLOSERS.values())
_TAG_KINDS: dict[str, TagKind] = {"{": "expression", "%": "statement", "#": "comment"}
_KEYWORD = re.compile(rf"{BEFORE_KEYWORD}(\w*)")
_RAW = re.compile(rf"{BEFORE_KEYWORD}raw\s*-?%\}}")
_END_RAW = re.compile(rf"{BEFORE_KEYWORD}endraw\s*[-+]?%\}}")
# Most tags have no string or brace, and need no more than this pattern.
_TAG_START = re.compile(rf"""(?P<whole>\{{\{{[^{{}}"']*\}}\}})|{TAG_OPENER.pattern}""")
# A string may span lines. A quote that is still to be closed looks the same, but the tag's closer
# follows on its line, or the next quote in the file starts a word.
_LONG_STRING = "|".join(
    rf"{q}(?![^{q}\n]*[%}}]\}})[^{q}\\]*(?:\\.[^{q}\\]*)*{q}(?!\w)" for q in "\"'"
)
_IN_TAG = re.compile(
    rf"{STRING}|{_LONG_STRING}|\\[\\\"']|%\}}|{TAG_OPENER.pattern}|[{{}}]", re.DOTALL
)


def scan_tags(source: Source) -> Iterator[Tag]:
    """Find the tags. In a valid template they are those that Jinja finds."""
    text = source.text
    for start, end in tag_ranges(text):
        kind = _TAG_KINDS[text[start + 1]]
        keyword = _KEYWORD.match(text, start, end) if kind == "statement" else None
        yield Tag(Span(source, start, end), kind, keyword[1] if keyword else "")


def tag_ranges(text: str) -> Iterator[tuple[int, int]]:
    """Find the start and end of each tag. The text inside a `raw` block has none."""
    position = 0
    # A search that has failed is not repeated, which keeps the time linear.
    searched, may_end_raw = 0, True
    while opener := _TAG_START.search(text, position):
        start, position = opener.span()
        if opener[0] == "{#":
            closer = text.find("#}", position)
            position = len(text) if closer < 0 else closer + 2
        elif not opener["whole"]:
            is_closed = False
            if start >= searched:
                is_closed, searched = _find_closer(text, position)
            position = searched if is_closed else damaged_tag_end(text, start)
        yield start, position
        if may_end_raw and opener[0] == "{%" and _RAW.match(text, start, position):
            end_raw = _END_RAW.search(text, position)
            may_end_raw = end_raw is not None
            position = end_raw.start() if end_raw else position


def damaged_tag_end(text: str, start: int) -> int:
    """End a tag at its own closer if that precedes the next tag, or else with its line."""
    following = TAG_OPENER.search(text, start + 2)
    limit = following.start() if following else len(text)
    closer = text.find(TAG_CLOSERS[text[start : start + 2]], start + 2, limit)
    if closer >= 0:
        return closer + 2
    line_end = text.find("\n", start, limit)
    return limit if line_end < 0 else line_end


def _find_closer(text: str, position: int) -> tuple[bool, int]:
    """Skip strings and dictionaries. Return whether a closer came, and where the search ended."""
    depth = 0
    for match in _IN_TAG.finditer(text, position):
        found = match[0]
        if found == "%}":
            return True, match.end()
        if found in TAG_CLOSERS:
            return False, match.start()
        if found == "{":
            depth += 1
        elif found == "}" and depth:
            depth -= 1
        elif found == "}" and text.startswith("}", match.end()):
            return True, match.end() + 1
    return False, len(text)


def split_at_tags(span: Span) -> Iterator[Span | Tag]:
    """Split a word or a comment into its literal text and its tags."""
    source, done = span.source, span.start
    for tag in scan_tags(Source(span.text)):
        start, end = span.start + tag.span.start, span.start + tag.span.end
        if done < start:
            yield source.span(done, start)
        yield Tag(source.span(start, end), tag.kind, tag.keyword)
        done = end
    if done < span.end:
        yield source.span(done, span.end)


# ---- Assembly

# Each tag is overwritten with a mask of its own length: one of these, and then filler.
_MASKS = {"expression": ("x", "x"), "statement": ("\1", "\3"), "comment": ("\2", "\3")}
_MASK_CHARACTER = re.compile("[\1-\3]")
_TOKEN = re.compile(
    r"(?P<space>[ \t]+)"
    r"|(?P<word>[^\s;:,#/\x01\x02]+)(?P<label>(?=[ \t\x01-\x03]*:))?"
    r"|(?P<newline>\n)|(?P<bundle_end>;;)|(?P<separator>;)|(?P<colon>:)"
    rf"|(?P<comment>{COMMENT.pattern})"
    r"|(?P<statement_tag>\x01\x03*)|(?P<comment_tag>\x02\x03*)|(?P<other>.)"
)


def tokenize(source: Source, tags: Iterable[Tag]) -> list[Token]:
    """Split a source with these tags into tokens, which concatenate to its text."""
    matches = _TOKEN.finditer(_masked(source.text, tags))
    return cast("list[Token]", [(m.lastgroup, m.start(), m.end()) for m in matches])


def _masked(text: str, tags: Iterable[Tag]) -> str:
    text = _MASK_CHARACTER.sub("x", text)
    parts, done = [], 0
    for tag in tags:
        first, filler = _MASKS[tag.kind]
        parts += [text[done : tag.span.start], first.ljust(tag.span.end - tag.span.start, filler)]
        done = tag.span.end
    return "".join([*parts, text[done:]])
