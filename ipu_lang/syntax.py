"""From expanded text to a syntax tree, with every syntax error on the way.

The tree is the same in all revisions. Offsets are into the expanded text.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from lark import Lark, Token, Transformer, UnexpectedToken

from ipu_lang.diagnostics import Diagnostic, Edit, Fix
from ipu_lang.strays import describe_character, remedy_for
from ipu_lang.templates import Expansion

# Twice what a full instruction memory of full bundles takes.
_MAX_TOKENS = 150_000
MAX_ERRORS = 500

_VALID_START = re.compile(r"(?:[+-]?[A-Za-z0-9_][A-Za-z0-9_.]*+)*+")


class Word(NamedTuple):
    text: str
    start: int
    end: int


@dataclass(frozen=True)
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


@dataclass(frozen=True)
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


@dataclass(frozen=True, repr=False)
class Tree:
    bundles: tuple[BundleSyntax, ...]
    stray_labels: tuple[Word, ...]
    """Labels in places where none can stand. They are reported, and still count as defined."""
    errors: tuple[Diagnostic, ...]


def parse(expansion: Expansion) -> Tree:
    return _Driver(expansion).parse()


def error_at(
    expansion: Expansion,
    where: Word | Statement,
    code: str,
    problem: str,
    remedy: str = "",
    fix: Fix | None = None,
) -> Diagnostic:
    """An error at the source of some expanded text, with the macro calls that lead there."""
    origin = expansion.origin(where.start, where.end)
    if name := expansion.undefined_between(*_surroundings(expansion.text, where)):
        remedy, fix = f"`{name}` is undefined, so it printed nothing here", None
    return Diagnostic(code, problem, origin.span, remedy, related=origin.related, fix=fix)


def edit_at(expansion: Expansion, start: int, end: int, text: str) -> Edit | None:
    """The edit of the source that replaces some expanded text, if the author wrote that text."""
    origin = expansion.origin(start, end)
    return Edit(origin.span, text) if origin.literal else None


def insertion_after(expansion: Expansion, word: Word | Statement, text: str) -> Edit:
    """The edit that adds text after a word, or after the tag that printed it."""
    span = expansion.origin(word.end - 1, word.end).span
    return Edit(span.source.span(span.end), text)


def fix_of(title: str, *edits: Edit | None) -> Fix | None:
    possible = tuple(edit for edit in edits if edit)
    return Fix(title, possible) if len(possible) == len(edits) else None


def _surroundings(text: str, where: Word | Statement) -> tuple[int, int]:
    """The instruction around a place, as far as it lies on the same lines."""
    start = max(text.rfind("\n", 0, where.start), text.rfind(";", 0, where.start)) + 1
    end = re.compile(r"[;\n#]|\Z").search(text, where.end)
    return start, end.start() if end else where.end


def _word(token: Token) -> Word:
    return Word(token.value, token.start_pos or 0, token.end_pos or 0)


class _Builder(Transformer[Token, Any]):
    def statement(self, tokens: list[Token]) -> Statement:
        mnemonic, *operands = map(_word, tokens)
        return Statement(mnemonic, tuple(operands), any(t.type == "GARBLED" for t in tokens))

    def bundle(self, items: list[Any]) -> BundleSyntax:
        label = _word(items.pop(0)) if isinstance(items[0], Token) else None
        return BundleSyntax(label, tuple(items))

    def start(self, items: list[Any]) -> tuple[BundleSyntax, ...]:
        ends = [*map(_word, items[1::2]), None]
        return tuple(replace(b, terminator=end) for b, end in zip(items[::2], ends, strict=False))


@cache
def _lark() -> Lark:
    grammar = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    starts = ["start", "mistake"]
    return Lark(grammar, parser="lalr", lexer="basic", start=starts, transformer=_Builder())


class _Driver:
    """Feeds Lark's parser token by token, and repairs the input wherever it is refused."""

    def __init__(self, expansion: Expansion) -> None:
        self.expansion = expansion
        self.parser = _lark().parse_interactive("", start="start")
        self.errors: list[Diagnostic] = []
        self.stray_labels: list[Word] = []
        self.colons: dict[int | None, Word] = {}
        self.previous: Token | None = None
        """The last token that the parser took."""

    def parse(self) -> Tree:
        tokens = self._tokens()
        for token in islice(tokens, _MAX_TOKENS):
            try:
                self._feed(token)
            except UnexpectedToken:
                self._recover(token)
        if surplus := next(tokens, None):
            problem = "the program is far larger than the instruction memory"
            return Tree(
                (), (), (error_at(self.expansion, _word(surplus), "out-of-range", problem),)
            )
        return Tree(self._finish(), tuple(self.stray_labels), tuple(self.errors))

    def _feed(self, token: Token) -> None:
        self.parser.feed_token(token)
        self.previous = token

    def _error(self, where: Word, problem: str, remedy: str = "", fix: Fix | None = None) -> None:
        if len(self.errors) < MAX_ERRORS:
            self.errors.append(error_at(self.expansion, where, "syntax", problem, remedy, fix))

    # ---- Mistakes among the characters

    def _tokens(self) -> Iterator[Token]:
        """The tokens that the grammar knows. Each instruction gets one error of each kind."""
        held: Token | None = None
        mistakes: dict[str, list[Word]] = {}
        for token in islice(_lark().lex(self.expansion.text), 2 * _MAX_TOKENS):
            if token.type in ("COMMA", "ODD_SPACE", "BLOCK_COMMENT", "GARBLED"):
                mistakes.setdefault(token.type, []).append(_word(token))
                if token.type != "GARBLED":
                    continue
            elif token.type != "WORD" and mistakes:
                self._report(mistakes)
            if held and token.type == "COLON":
                self.colons[held.start_pos] = _word(token)
                token, held = held.update(type="LABEL"), None
            if held:
                yield held
            held = token if token.type in ("WORD", "GARBLED") else None
            if not held:
                yield token
        self._report(mistakes)
        if held:
            yield held

    def _report(self, mistakes: dict[str, list[Word]]) -> None:
        for kind, words in mistakes.items():
            valid = _VALID_START.match(words[0].text) if kind == "GARBLED" else None
            skipped = min(valid.end(), len(words[0].text) - 1) if valid else 0
            start = words[0].start + skipped
            first = Word(words[0].text[skipped], start, start + 1)
            problem = f"unexpected {describe_character(first.text)}"
            if kind == "COMMA":
                fix = fix_of("Remove the commas", *map(self._as_space, words))
                self._error(first, problem, "separate operands with spaces, not commas", fix)
            elif kind == "ODD_SPACE":
                fix = fix_of("Use ordinary spaces", *map(self._as_space, words))
                self._error(first, problem, "use an ordinary space", fix)
            else:
                origin = self.expansion.origin(first.start, first.end)
                remedy, fix = remedy_for(first.text, origin.span)
                self._error(first, problem, remedy, fix if origin.literal else None)
        mistakes.clear()

    def _as_space(self, word: Word) -> Edit | None:
        spaced = word.text == "," and self.expansion.text[word.end : word.end + 1] in " \t\n;"
        return edit_at(self.expansion, word.start, word.end, "" if spaced else " ")

    # ---- Mistakes in their order

    def _recover(self, token: Token) -> None:
        word, before = _word(token), self.previous.type if self.previous else None
        removal = fix_of(f"Remove the `{word.text}`", edit_at(self.expansion, *word[1:], ""))
        if token.type == "LABEL":
            self._recover_label(token)
        elif token.type == "COLON":
            self._error(word, "this `:` follows no label", "remove it, or name the label", removal)
        elif before == "LABEL":
            remedy = "a label stands directly before an instruction"
            self._error(word, f"expected an instruction, found `{word.text}`", remedy, removal)
        else:
            what = "bundle" if token.type == "BUNDLE_END" else "instruction"
            self._error(word, f"this `{word.text}` ends an empty {what}", "remove it", removal)

    def _recover_label(self, token: Token) -> None:
        assert self.previous
        colon, previous = self.colons[token.start_pos], _word(self.previous)
        if self.previous.type == "LABEL":
            remedy = f"use `{previous.text}` for both"
            self._error(colon, "a bundle can have only one label", remedy)
            self.stray_labels.append(_word(token))
            return
        edit = insertion_after(self.expansion, previous, ";" if previous.text == ";" else ";;")
        remedy = "a `;;` is missing before it"
        self._error(colon, "a label must start a bundle", remedy, fix_of("Add the `;;`", edit))
        self._feed(Token("BUNDLE_END", "", previous.end, end_pos=previous.end))
        self._feed(token)

    def _finish(self) -> tuple[BundleSyntax, ...]:
        dangling = self.previous is not None and self.previous.type == "LABEL"
        if self.previous and dangling:
            label = _word(self.previous)
            if not any(
                error.line >= self.expansion.origin(*label[1:]).span.line for error in self.errors
            ):
                remedy = "a label needs an instruction after it"
                self._error(self.colons[label.start], "the program ends after this label", remedy)
            self.stray_labels.append(label)
            self._feed(Token("GARBLED", "", label.end, end_pos=label.end))
        elif self.previous is None and not self.errors:
            start = self.expansion.source.span(0)
            self.errors.append(Diagnostic("syntax", "the program has no instructions", start))
        bundles: tuple[BundleSyntax, ...] = self.parser.feed_eof()  # type: ignore[no-untyped-call]
        return bundles[:-1] if dangling else bundles
