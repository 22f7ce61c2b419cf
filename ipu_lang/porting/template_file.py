"""`TemplateFile`: what the porter asks of one file's text."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from ipu_lang.porting.words import as_word, is_literal, sole_name
from ipu_lang.source import Source, Span
from ipu_lang.source_tree.declarations import assignment_in, bound_names, declared_name
from ipu_lang.source_tree.lexer import Tag
from ipu_lang.source_tree.lexical import STRING
from ipu_lang.source_tree.tree import Block, SourceTree

_NEXT = re.compile(r"\s*(;;|\S|\Z)")


class Alias(NamedTuple):
    """A name that one `set` at the top level gives a fixed text."""

    tag: Tag
    value: str
    span: Span
    """The value as written."""


class TemplateFile:
    def __init__(self, source: Source) -> None:
        self.source, self.tree = source, SourceTree(source)

    # ---- Assembly

    @cached_property
    def code(self) -> str:
        """The text with blanks in place of its comments."""
        text = self.source.text
        return "".join(
            " " * (end - start) if kind in ("comment", "comment_tag") else text[start:end]
            for kind, start, end in self.tree.tokens
        )

    def word_at(self, offset: int) -> Span:
        tokens = self.tree.tokens
        _, start, end = tokens[bisect_right(tokens, offset, key=lambda token: token[1]) - 1]
        return self.source.span(start, end)

    def after(self, span: Span) -> Span:
        """Find the `;;` or the single character of code that follows a span."""
        match = _NEXT.match(self.code, span.end)
        assert match
        return self.source.span(*match.span(1))

    def before(self, span: Span) -> Span:
        end = span.start
        while end and self.code[end - 1].isspace():
            end -= 1
        return self.source.span(max(end - 1 - self.code.endswith(";;", 0, end), 0), end)

    def indent(self, span: Span) -> str | None:
        """Return the indentation of a span that starts its line."""
        prefix = self.source.text[self.source.line_span(span.line).start : span.start]
        return None if prefix.strip() else prefix

    def gap_before(self, span: Span) -> str:
        """Return the white space between a span and an instruction that is inserted before it."""
        indent = self.indent(span)
        return " " if indent is None else f"\n{indent}"

    def comment_after(self, span: Span) -> Span | None:
        """Find the comment at the end of a span's line, with the blanks before it."""
        line = self.source.line_span(span.end_line)
        end = line.start + len(self.code[line.start : line.end].rstrip())
        rest = self.source.span(max(end, span.end), line.end)
        return rest if rest.text.strip() else None

    @cached_property
    def strings(self) -> list[Span]:
        """What stands between the quotes of each string in a tag."""
        pattern, source = re.compile(STRING), self.source
        spans = (tag.span for tag in self.tree.tags if tag.kind != "comment")
        matches = (m for span in spans for m in pattern.finditer(source.text, span.start, span.end))
        return [source.span(match.start() + 1, match.end() - 1) for match in matches]

    # ---- Names

    @cached_property
    def bindings(self) -> dict[str, list[Tag]]:
        found = defaultdict(list)
        for tag in self.tree.tags:
            for name in bound_names(tag):
                found[name].append(tag)
        return dict(found)

    @cached_property
    def aliases(self) -> dict[str, Alias]:
        found = {}
        for name, tags in self.bindings.items():
            tag, *others = [tag for tag in tags if self._scope_of(tag, name) is None] or tags
            assignment = assignment_in(tag)
            if assignment and assignment.target.text == name and not others:
                value = as_word(assignment.value.text)
                if is_literal(value) and self.tree.block_at(tag.span.start) is None:
                    found[name] = Alias(tag, value, assignment.value)
        return found

    def is_local(self, name: str, offset: int) -> bool:
        """Check whether a macro or loop around a place binds a name."""
        around = set(self._scopes(offset))
        return any(self._scope_of(tag, name) in around for tag in self.bindings.get(name, ()))

    def rebinds(self, name: str, first: int, second: int) -> bool:
        """Check whether a `set` between two places may change a name."""
        low, high = sorted((first, second))
        tags = self.bindings.get(name, ())
        return any(tag.keyword == "set" and low < tag.span.start < high for tag in tags)

    def alias_in(self, word: str, offset: int) -> str | None:
        """Return the name of the alias that a word prints, if it does no more than that."""
        name = sole_name(word)
        return name if name in self.aliases and not self.is_local(name, offset) else None

    def value_of(self, word: str, offset: int) -> str | None:
        """Return what a word prints, if that is known without rendering."""
        name = self.alias_in(word, offset)
        return self.aliases[name].value if name else word if is_literal(word) else None

    def unused_name(self, name: str) -> str:
        while any(
            re.search(rf"\b{name}\b", tag.span.text)
            for tag in self.tree.tags
            if tag.kind != "comment"
        ):
            name += "_"
        return name

    # ---- Blocks

    def macro_holding(self, span: Span) -> Block | None:
        """Find the macro whose body has no code but a span."""
        macro = self.tree.macro_at(span.start)
        if macro and macro.closing and self.before(span).end == macro.opening.span.end:
            return macro if self.after(span).start == macro.closing.span.start else None
        return None

    def macro_name(self, macro: Block) -> str:
        name = declared_name(macro.opening)
        return name.text if name else ""

    def branch_at(self, offset: int) -> Tag | None:
        """Find the tag that opens the innermost block, or branch of one, around a place."""
        block = self.tree.block_at(offset)
        tags = [block.opening, *block.branches] if block else []
        return next((tag for tag in reversed(tags) if tag.span.end <= offset), None)

    def _scopes(self, offset: int) -> Iterator[Block]:
        block = self.tree.block_at(offset)
        return (b for b in (block.ancestors() if block else ()) if b.keyword != "if")

    def _scope_of(self, tag: Tag, name: str) -> Block | None:
        block = self.tree.blocks.get(tag)
        is_own_name = block and block.keyword != "for" and self.macro_name(block) == name
        return block if block and not is_own_name else next(self._scopes(tag.span.start), None)
