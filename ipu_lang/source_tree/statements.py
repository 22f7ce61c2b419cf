"""The assembly statements of a source tree.

The assembler sees only what a template renders. An editor must also answer inside a macro that
nothing calls yet, in a branch that is not taken, and on a line that has no `;` so far.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from ipu_lang.isa import Revision
from ipu_lang.isa.operands import Operand
from ipu_lang.isa.revision import Instruction
from ipu_lang.source import Span
from ipu_lang.source_tree.lexer import Tag, split_at_tags
from ipu_lang.source_tree.lexical import BRANCH_KEYWORDS
from ipu_lang.source_tree.tree import SourceTree

# The text on the two sides of such a tag is not adjacent in the output.
_BOUNDARIES = frozenset({"macro", "endmacro", "call", "endcall", "include", *BRANCH_KEYWORDS})


@dataclass(eq=False, slots=True)
class SourceStatement:
    """An instruction as written. Any of its words may be, or hold, a `{{ }}`."""

    mnemonic: Span
    instruction: Instruction | None
    operands: list[Span]
    separator: int | None = None
    """The offset of the `;`, `;;`, label or tag that ends it."""

    @property
    def end(self) -> int:
        return (self.operands[-1] if self.operands else self.mnemonic).end

    def operand(self, index: int) -> Operand | None:
        operands = self.instruction.operands if self.instruction else ()
        return operands[index] if index < len(operands) else None

    def typed_operands(self) -> Iterator[tuple[Span, Operand]]:
        return zip(
            self.operands, self.instruction.operands if self.instruction else (), strict=False
        )


class Statements:
    """The statements in source order. Where a `;` is missing, the revision decides the split."""

    def __init__(self, tree: SourceTree, revision: Revision) -> None:
        self.tree, self.source = tree, tree.source
        self._lookup = cache(revision.lookup)
        self._statements: list[SourceStatement] = []
        self._bundle_ends: list[int] = []
        self._parse()

    def __iter__(self) -> Iterator[SourceStatement]:
        return iter(self._statements)

    def operand_at(self, offset: int) -> tuple[SourceStatement, int] | None:
        """Find the statement whose operands a cursor is among, and the index of the operand."""
        statement = self._last_from(offset)
        if statement is None or offset <= statement.mnemonic.end:
            return None
        if statement.separator is not None and offset > statement.separator:
            return None
        index = sum(operand.end < offset for operand in statement.operands)
        if statement.operand(index) is None and self._on_later_line(statement, offset):
            return None
        return statement, index

    def mnemonic_at(self, offset: int) -> SourceStatement | None:
        statement = self._last_from(offset)
        return statement if statement and offset <= statement.mnemonic.end else None

    def in_bundle_at(self, offset: int) -> list[SourceStatement]:
        """List the statements that one typed at a cursor would share its bundle with.

        Those on later lines count only once a `;` joins them: until then, its `;;` may follow.
        """
        after = bisect_right(self._bundle_ends, offset - 1)
        start = self._bundle_ends[after - 1] if after else -1
        end = self._bundle_ends[after] if after < len(self._bundle_ends) else len(self.source.text)
        inside = [s for s in self._statements if start < s.mnemonic.start < end]
        earlier = [s for s in inside if s.mnemonic.end < offset]
        later = [s for s in inside if s.mnemonic.start > offset]
        gap = self.source.text[offset : later[0].mnemonic.start] if later else ""
        return earlier if "\n" in gap and ";" not in gap.partition("\n")[0] else earlier + later

    def _last_from(self, offset: int) -> SourceStatement | None:
        index = bisect_right(self._statements, offset, key=lambda s: s.mnemonic.start)
        return self._statements[index - 1] if index else None

    def _on_later_line(self, statement: SourceStatement, offset: int) -> bool:
        return self.source.text.find("\n", statement.end, offset) >= 0

    def _parse(self) -> None:
        boundaries = {tag.span.start for tag in self.tree.tags if tag.keyword in _BOUNDARIES}
        current: SourceStatement | None = None
        for kind, start, end in self.tree.tokens:
            if kind == "word":
                word = Span(self.source, start, end)
                if current and self._continues(current, word):
                    current.operands.append(word)
                    continue
                if not _is_macro_call(word):
                    choices = self._lookup(word.text)
                    current = SourceStatement(word, choices[0] if choices else None, [])
                    self._statements.append(current)
                    continue
            elif kind not in ("separator", "bundle_end", "label") and start not in boundaries:
                continue
            if current:
                current.separator = start
                current = None
            if kind != "separator":  # a macro call, too, may have ended the bundle
                self._bundle_ends.append(start)

    def _continues(self, statement: SourceStatement, word: Span) -> bool:
        is_expected = statement.operand(len(statement.operands)) is not None
        if self._on_later_line(statement, word.start):
            return is_expected and not self._lookup(word.text)
        return is_expected or not self._lookup(word.text)


def _is_macro_call(word: Span) -> bool:
    return "(" in word.text and all(
        isinstance(part, Tag) and "(" in part.span.text for part in split_at_tags(word)
    )
