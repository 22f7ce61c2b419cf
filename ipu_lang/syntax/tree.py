"""The syntax tree, which is the same in all revisions. Offsets are into the expanded text."""

from __future__ import annotations

from typing import NamedTuple

from ipu_lang.diagnostics import Diagnostic
from ipu_lang.records import record
from ipu_lang.source_tree.lexical import COMMENT as COMMENT

MAX_TOKENS = 100_000
"""Twice what a full instruction memory takes, with each word on a line of its own."""


class Word(NamedTuple):
    text: str
    start: int
    end: int


@record
class Statement:
    """An instruction as written, whether or not it means anything."""

    mnemonic: Word
    operands: tuple[Word, ...]
    garbled: bool = False
    """Whether it holds a stray character, which has been reported."""

    @property
    def start(self) -> int:
        return self.mnemonic.start

    @property
    def end(self) -> int:
        return (self.operands[-1] if self.operands else self.mnemonic).end


@record
class BundleSyntax:
    label: Word | None
    statements: tuple[Statement, ...]
    terminator: Word | None = None

    @property
    def start(self) -> int:
        return (self.label or self.statements[0]).start

    @property
    def end(self) -> int:
        return (self.terminator or self.statements[-1]).end


@record(repr=False)
class Tree:
    bundles: tuple[BundleSyntax, ...]
    stray_labels: tuple[Word, ...]
    """Labels in places where none can stand. They are reported, and still count as defined."""
    errors: tuple[Diagnostic, ...]
