"""`SourceTree`: the tags, tokens and nested Jinja blocks of one source."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from ipu_lang.source import Source, Span
from ipu_lang.source_tree.declarations import assignment_in
from ipu_lang.source_tree.lexer import Tag, Token, TokenKind, scan_tags, tokenize
from ipu_lang.source_tree.lexical import BLOCK_KEYWORDS, BRANCH_KEYWORDS


@dataclass(eq=False, repr=False)
class Block:
    """A Jinja block, such as a loop or a macro."""

    opening: Tag
    parent: Block | None
    depth: int
    """The number of blocks around its body, including itself."""
    branches: list[Tag] = field(default_factory=list)
    """Its `elif` and `else` tags."""
    closing: Tag | None = None
    children: list[Block] = field(default_factory=list)

    @property
    def keyword(self) -> str:
        return self.opening.keyword

    @property
    def span(self) -> Span:
        """Both tags and the body. An unclosed block ends with the source."""
        source = self.opening.span.source
        end = self.closing.span.end if self.closing else len(source.text)
        return source.span(self.opening.span.start, end)

    def ancestors(self) -> Iterator[Block]:
        """Yield this block and then each block around it."""
        block: Block | None = self
        while block:
            yield block
            block = block.parent


class SourceTree:
    """Everything but the tags is built on first use."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.tags = list(scan_tags(source))

    @cached_property
    def tokens(self) -> list[Token]:
        return tokenize(self.source, self.tags)

    @cached_property
    def labels(self) -> list[Span]:
        """The names of the labels that are defined, without their `:`."""
        return self._spans_of("label")

    @cached_property
    def comments(self) -> list[Span]:
        """The assembly comments. Jinja's comments are tags."""
        return self._spans_of("comment")

    @cached_property
    def blocks(self) -> dict[Tag, Block]:
        """Every block by its opening tag, in source order."""
        return {block.opening: block for block in self._open_after if block}

    def tag_at(self, offset: int) -> Tag | None:
        """Find the tag that holds a cursor. One at the end of an unclosed tag is still in it."""
        index = bisect_right(self.tags, offset, key=lambda tag: tag.span.start)
        tag = self.tags[index - 1] if index else None
        return tag if tag and offset < tag.span.end + (not tag.is_closed) else None

    def block_at(self, offset: int) -> Block | None:
        """Find the innermost block that is open after the tags that end by `offset`."""
        index = bisect_right(self.tags, offset, key=lambda tag: tag.span.end)
        return self._open_after[index - 1] if index else None

    def macro_at(self, offset: int) -> Block | None:
        """Find the innermost macro whose body holds a place."""
        block = self.block_at(offset)
        around = block.ancestors() if block else ()
        return next((block for block in around if block.keyword == "macro"), None)

    def in_comment(self, offset: int) -> bool:
        """Check whether a cursor is in an assembly comment."""
        return any(comment.start < offset <= comment.end for comment in self.comments)

    def _spans_of(self, wanted: TokenKind) -> list[Span]:
        return [Span(self.source, start, end) for kind, start, end in self.tokens if kind == wanted]

    @cached_property
    def _open_after(self) -> list[Block | None]:
        """The innermost open block after each tag. A closing tag that does not match is ignored."""
        result: list[Block | None] = []
        block: Block | None = None
        for tag in self.tags:
            if tag.keyword in BLOCK_KEYWORDS and not assignment_in(tag):
                block = Block(tag, block, block.depth + 1 if block else 1)
                if block.parent:
                    block.parent.children.append(block)
            elif block and tag.keyword in BRANCH_KEYWORDS:
                block.branches.append(tag)
            elif block and tag.keyword == f"end{block.keyword}":
                block.closing = tag
                block = block.parent
            result.append(block)
        return result


def touches(span: Span, offset: int) -> bool:
    """Check whether a cursor is in a span or at either end of it."""
    return span.start <= offset <= span.end
