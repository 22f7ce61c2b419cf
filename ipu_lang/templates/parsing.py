"""Jinja's syntax tree, with exact positions.

Jinja keeps only a line number on each token and node, but never looks into it. So the lexer here
passes offsets in its place: read a node's `lineno` with `offset_of`.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field

from jinja2 import Environment, TemplateSyntaxError, nodes
from jinja2.lexer import TokenStream
from jinja2.parser import Parser

from ipu_lang.source import Source, Span
from ipu_lang.templates.errors import LimitError, TemplateError, explain, tag_around
from ipu_lang.templates.simple_tags import masked

# Compiling cannot be interrupted, and is quadratic in the number of statements.
_MAX_TAGS, _MAX_TOKENS, _MAX_STATEMENTS = 100_000, 150_000, 5_000


@dataclass
class Template:
    source: Source
    tree: nodes.Template = field(default_factory=nodes.Template)
    tags: list[Span] = field(default_factory=list)
    """Every `{{ }}`, `{% %}` and `{# #}` that Jinja saw, in order."""

    def tag_at(self, offset: int) -> Span:
        """The last tag that starts at or before `offset`."""
        index = bisect_right(self.tags, offset, key=lambda tag: tag.start)
        return self.tags[index - 1] if index else self.source.span(offset)


def offset_of(node: nodes.Node) -> int:
    """Where a node's token starts: a name itself, the `.` of an attribute, a tag's keyword."""
    return node.lineno - 1


def parse_template(
    environment: Environment, source: Source, text: str | None = None, *, runs: bool = False
) -> Template:
    """Parse a source, or `text` in its place, which has the same length. Raises `TemplateError`.

    With `runs`, plain tags stay in the data, masked.
    """
    template, text = Template(source), source.text if text is None else text
    if text.count("{{") > _MAX_TAGS:
        raise _too_many(_MAX_TAGS, "tags", source.span(0))
    parser = _Parser(environment, template)
    try:
        tokens = _lex(environment, template, text, masked(text) if runs else text)
        parser.stream = TokenStream(environment.lexer.wrap(tokens), None, None)
        template.tree = parser.parse()
    except TemplateSyntaxError as error:
        problem = str(error.message)
        raise explain(source, text, error.lineno - 1, problem, parser.open_blocks) from None
    except (RecursionError, ValueError) as error:
        cause = "nested too deeply" if isinstance(error, RecursionError) else "too long a number"
        where = tag_around(source, text, parser.stream.current.lineno - 1)
        raise TemplateError(f"this tag is {cause}", where) from None
    return template


class _Parser(Parser):
    def __init__(self, environment: Environment, template: Template) -> None:
        super().__init__(environment, "")
        self._source, self._statements = template.source, 0
        self.open_blocks: list[int] = []
        """The offset of the keyword of each statement that is being parsed."""

    def parse_statement(self) -> nodes.Node | list[nodes.Node]:
        self.open_blocks.append(self.stream.current.lineno - 1)
        self._statements += 1
        if self._statements > _MAX_STATEMENTS:
            raise _too_many(_MAX_STATEMENTS, "statements", self._source.span(self.open_blocks[-1]))
        statement = super().parse_statement()
        self.open_blocks.pop()
        return statement


def _lex(
    environment: Environment, template: Template, text: str, shown: str
) -> Iterator[tuple[int, str, str]]:
    source, cursor, opened, raw = template.source, 0, 0, False
    try:
        for count, (_, kind, value) in enumerate(environment.lexer.tokeniter(shown, None)):
            # Only white space that a `-` strips can lie between two tokens.
            start = shown.index(value, cursor)
            cursor = start + len(value)
            if count > _MAX_TOKENS:
                raise _too_many(_MAX_TOKENS, "tokens", source.span(start))
            if kind.endswith("_begin"):
                opened, raw = start, kind == "raw_begin"
            elif kind.endswith("_end"):
                template.tags.append(source.span(opened, start + len(value.rstrip())))
                raw = False
            yield start + 1, kind, value if kind == "data" and not raw else text[start:cursor]
    except TemplateSyntaxError as error:
        ran_on = "Missing end" in str(error.message) or text.startswith("{{", cursor)
        error.lineno = (opened if ran_on else cursor) + 1
        raise


def _too_many(limit: int, what: str, place: Span) -> LimitError:
    return LimitError(f"the template has more than the limit of {limit:,} {what}", place)
