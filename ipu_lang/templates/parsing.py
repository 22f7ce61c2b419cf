"""Jinja's syntax tree, with exact positions.

Jinja keeps only a line number on each token and node, but never looks into it. So the lexer here
passes offsets in its place: read a node's `lineno` with `offset_of`.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field

from jinja2 import Environment, TemplateSyntaxError, nodes
from jinja2.lexer import TokenStream
from jinja2.parser import Parser

from ipu_lang.diagnostics import Fix
from ipu_lang.source import Source, Span
from ipu_lang.strays import describe_character, straighten_quotes

_CLOSERS = {"{{": "}}", "{%": "%}", "{#": "#}"}
_OPENER = re.compile(r"\{[{%#]")
_NAME = re.compile(r"\w+|\S")


class TemplateError(Exception):
    """A template cannot be rendered."""

    def __init__(
        self, problem: str, span: Span | None = None, remedy: str = "", fix: Fix | None = None
    ) -> None:
        super().__init__(problem)
        self.problem, self.span, self.remedy, self.fix = problem, span, remedy, fix


@dataclass
class Template:
    source: Source
    tree: nodes.Template = field(default_factory=nodes.Template)
    tags: list[Span] = field(default_factory=list)
    """Every `{{ }}`, `{% %}` and `{# #}`, in order."""

    def tag_at(self, offset: int) -> Span:
        """The last tag that starts at or before `offset`."""
        index = bisect_right(self.tags, offset, key=lambda tag: tag.start)
        return self.tags[index - 1] if index else self.source.span(offset)


def offset_of(node: nodes.Node) -> int:
    """Where a node's token starts: a name itself, the `.` of an attribute, a tag's keyword."""
    return node.lineno - 1


def parse_template(environment: Environment, source: Source, text: str | None = None) -> Template:
    """Parse a source, or `text` in its place, which has the same length. Raises `TemplateError`."""
    template, text = Template(source), source.text if text is None else text
    parser = _Parser(environment, "")
    try:
        tokens = environment.lexer.wrap(_lex(environment, template, text))
        parser.stream = TokenStream(tokens, None, None)
        template.tree = parser.parse()
    except TemplateSyntaxError as error:
        raise _explain(template, text, error, parser.open_blocks) from None
    except (RecursionError, ValueError) as error:
        cause = "nested too deeply" if isinstance(error, RecursionError) else "too long a number"
        where = tag_around(source, text, parser.stream.current.lineno - 1)
        raise TemplateError(f"this tag is {cause}", where) from None
    return template


def tag_around(source: Source, text: str, offset: int) -> Span:
    """The tag that holds `offset`, even a broken one: an unclosed tag ends with its line."""
    start = max(text.rfind(opener, 0, offset + 2) for opener in _CLOSERS)
    if start < 0:
        return source.line_span(source.position(offset)[0])
    closer = text.find(_CLOSERS[text[start : start + 2]], start + 2)
    following = _OPENER.search(text, start + 2)
    if closer >= 0 and not (following and following.start() < closer):
        return source.span(start, closer + 2)
    line_end = source.line_span(source.position(start)[0]).end
    return source.span(start, min(line_end, following.start()) if following else line_end)


class _Parser(Parser):
    def __init__(self, environment: Environment, text: str) -> None:
        super().__init__(environment, text)
        self.open_blocks: list[int] = []

    def parse_statement(self) -> nodes.Node | list[nodes.Node]:
        self.open_blocks.append(self.stream.current.lineno - 1)
        statement = super().parse_statement()
        self.open_blocks.pop()
        return statement


def _lex(environment: Environment, template: Template, text: str) -> Iterator[tuple[int, str, str]]:
    source, cursor, opened = template.source, 0, 0
    try:
        for _, kind, value in environment.lexer.tokeniter(text, None):
            # Only white space that a `-` strips can lie between two tokens.
            start = text.index(value, cursor)
            cursor = start + len(value)
            if kind.endswith("_begin"):
                opened = start
            elif kind.endswith("_end"):
                template.tags.append(source.span(opened, start + len(value.rstrip())))
            yield start + 1, kind, value
    except TemplateSyntaxError as error:
        error.lineno = (opened if "Missing end" in str(error.message) else cursor) + 1
        raise


def _explain(
    template: Template, text: str, error: TemplateSyntaxError, open_blocks: list[int]
) -> TemplateError:
    source, offset, problem = template.source, error.lineno - 1, str(error.message)
    if problem.startswith("Unexpected end of template") and open_blocks:
        name = _NAME.match(text, open_blocks[-1])
        keyword = name.group() if name else ""
        tag = template.tag_at(open_blocks[-1])
        return TemplateError(
            f"this `{keyword}` is never closed", tag, f"add `{{% end{keyword} %}}`"
        )
    tag = tag_around(source, text, offset)
    closer = _CLOSERS.get(tag.text[:2])
    if closer and not tag.text[2:].endswith(closer):
        return TemplateError("this tag is never closed", tag, f"add `{closer}`")
    token = _NAME.match(text, offset)
    place = source.span(*token.span()) if token else tag
    if problem.startswith("unexpected char") and not place.text.isascii():
        problem = f"unexpected {describe_character(place.text[0])}"
        return TemplateError(problem, place, *straighten_quotes(tag))
    on_first_line = tag.start <= place.start < tag.end and place.line == tag.line
    return TemplateError(
        problem[:1].lower() + problem[1:].rstrip("."), place if on_first_line else tag
    )
