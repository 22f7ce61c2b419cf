"""Template errors, and the rewording of Jinja's messages."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Sequence
from itertools import takewhile

from ipu_lang.bad_characters import describe_character, straighten_quotes
from ipu_lang.diagnostics import Fix, did_you_mean, quoted
from ipu_lang.source import Source, Span
from ipu_lang.source_tree.lexer import damaged_tag_end, tag_ranges
from ipu_lang.source_tree.lexical import (
    BEFORE_KEYWORD,
    BLOCK_KEYWORDS,
    BRANCH_KEYWORDS,
    IMPORT_KEYWORDS,
    TAG_CLOSERS,
)
from ipu_lang.templates.wording import reworded

_TOKEN = re.compile(r"[%}]\}|\w+|\S")
_NESTED = re.compile(r"\{%[^%\n]*?\{\{[^%\n]*%\}")
_BLOCKS = BLOCK_KEYWORDS - {"autoescape", "block"}  # these two have no use in assembly
_INNER_KEYWORDS = {*BRANCH_KEYWORDS, *(f"end{keyword}" for keyword in _BLOCKS)}
_SUGGESTED = sorted({*_BLOCKS, *BRANCH_KEYWORDS, *IMPORT_KEYWORDS, "endfor", "endif", "endmacro"})
_FOREIGN_TAGS = {
    "elseif": "write `elif`",
    "do": "write `{% set _ = ... %}`",
    "break": "filter the loop instead: `{% for x in xs if ... %}`",
    "continue": "put the rest of the loop's body in an `{% if %}`",
}
_BIT_OPERATORS = "Jinja has no bit operators, so use `*`, `//` and `%`"
_REMEDIES = {
    r"unexpected `[<>&^]`": _BIT_OPERATORS,
    r"expected `%}`, found `=`": "compare with `==`",
    r"expected `%}`, found `-`": "a name cannot hold `-`",
    r"expected `%}`, found `[+*]`": "write it out, as in `{% set n = n + 1 %}`",
    r"expected an integer, found a float": "`/` gives a float and `//` an integer",
    r"expected an integer, found text": "convert it with `| int`",
    r"`\+` cannot combine (text and|.* and text$)": "join text and numbers with `~`",
    r"a filter's result has no length": "put `| list` before it",
    r"an imported file cannot be called": "call one of its macros, as in `name.macro()`",
    r"`loop` is undefined": "it exists only inside a `for`",
    r"`len` is undefined": "use the filter `length`",
    r"`(abs|float|int|max|min|round|sum)` is undefined": "use the filter, as in `[a, b] | max`",
}


class TemplateError(Exception):
    """A template cannot be rendered."""

    def __init__(
        self, problem: str, span: Span | None = None, remedy: str = "", fix: Fix | None = None
    ) -> None:
        super().__init__(problem)
        self.problem, self.span, self.remedy, self.fix = problem, span, remedy, fix


class LimitError(TemplateError):
    """A template went past a limit, so there is no point in rendering the rest of it."""


class UnclosedBlockError(TemplateError):
    """The template ends inside the block that the tag at `span` opens."""


class UndefinedName(TemplateError):
    def __init__(self, span: Span) -> None:
        super().__init__(f"{quoted(span.text)} is undefined", span)


def explain(
    source: Source, text: str, offset: int, problem: str, open_blocks: Sequence[int]
) -> TemplateError:
    """A syntax error at `offset`. `open_blocks` are the offsets of the keywords around it."""
    blocks = [_token_at(source, text, keyword) for keyword in open_blocks]
    if problem.startswith("Unexpected end of template") and blocks:
        keyword, tag = blocks[-1].text, tag_around(source, text, blocks[-1].start)
        remedy = f"add `{{% end{keyword} %}}`"
        if keyword == "set":
            remedy = f"give it a value after `=`, or {remedy}"
        return UnclosedBlockError(f"this `{keyword}` is never closed", tag, remedy)
    tag, place = tag_around(source, text, offset), _token_at(source, text, offset)
    if problem.startswith("Missing end of raw"):
        return UnclosedBlockError("this `raw` is never closed", tag, "add `{% endraw %}`")
    closer = TAG_CLOSERS.get(tag.text[:2])
    if closer and not tag.text[2:].endswith(closer):
        return TemplateError("this tag is never closed", tag, f"add `{closer}`")
    if nested := _nested_tag(source, text, tag):
        return TemplateError("a tag cannot hold another", nested, "leave out the `{{ }}`")
    if problem.startswith("Encountered unknown tag"):
        return _unknown_tag(place, blocks[:-1])
    if problem.startswith("unexpected char"):
        if place.text in "'\"":
            return TemplateError("this quote is never closed", place)
        problem = f"unexpected {describe_character(place.text[0])}"
        return TemplateError(problem, place, *straighten_quotes(tag))
    on_first_line = tag.start <= place.start < tag.end and place.line == tag.line
    return TemplateError(reworded(problem), place if on_first_line else tag)


def usual_remedy(problem: str, tag: Span) -> str:
    """What to do about a habit from another language, or nothing."""
    if problem == "an integer is not a sequence" and re.match(rf"{BEFORE_KEYWORD}for", tag.text):
        return "write `range(N)`"
    if problem == "expected a name, found a number" and re.search(r"\|\s*\d", tag.text):
        return _BIT_OPERATORS
    return next((remedy for start, remedy in _REMEDIES.items() if re.match(start, problem)), "")


def tag_around(source: Source, text: str, offset: int) -> Span:
    """Find the last tag of `text` that starts by `offset`, or else the line of `offset`."""
    last = deque(takewhile(lambda tag: tag[0] <= offset, tag_ranges(text)), maxlen=1)
    if not last:
        return source.line_span(source.position(offset)[0])
    start, end = last[0]
    # A `{{ }}` inside a statement is one mistake, although the lexer sees two tags.
    line_start = text.rfind("\n", 0, start) + 1
    nested = _NESTED.match(text, max(text.rfind("{%", line_start, start + 2), line_start))
    if nested and nested.end() > start:
        return source.span(*nested.span())
    if not text.endswith(TAG_CLOSERS[text[start : start + 2]], start + 2, end):
        end = damaged_tag_end(text, start)  # Jinja reads on past the closer of another kind
    return source.span(start, end)


def _token_at(source: Source, text: str, offset: int) -> Span:
    token = _TOKEN.match(text, offset)
    return source.span(*token.span()) if token else tag_around(source, text, offset)


def _nested_tag(source: Source, text: str, tag: Span) -> Span | None:
    start = text.find("{{", tag.start + 2, tag.end)
    return source.span(start, start + 2) if start >= 0 else None


def _unknown_tag(keyword: Span, blocks: Sequence[Span]) -> TemplateError:
    name = keyword.text
    if name in _INNER_KEYWORDS or name in _SUGGESTED:
        if not blocks:
            return TemplateError(f"this `{name}` belongs to no open block", keyword, "remove it")
        block = blocks[-1]
        if name in BRANCH_KEYWORDS and block.text == "if":
            return TemplateError(f"this `{name}` follows the `else` of its `if`", keyword)
        problem = f"this `{name}` does not belong to the `{block.text}` at line {block.line}"
        return TemplateError(problem, keyword, f"close that with `{{% end{block.text} %}}`")
    remedy = _FOREIGN_TAGS.get(name) or did_you_mean(name, _SUGGESTED)
    if blocks and re.fullmatch("end|fi|done", name):
        remedy = f"write `end{blocks[-1].text}`"
    return TemplateError(f"there is no tag {quoted(name)}", keyword, remedy)
