"""From expanded text to a syntax tree, with every syntax error on the way.

The tree is the same in all revisions. Offsets are into the expanded text.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from lark import Lark, Token, Transformer, UnexpectedToken

from ipu_lang.diagnostics import Diagnostic, Edit, Fix, quoted
from ipu_lang.isa import REVISIONS
from ipu_lang.strays import describe_character, remedy_for
from ipu_lang.templates import Expansion

# Twice what a full instruction memory takes, with each word on a line of its own.
_MAX_TOKENS = 100_000
MAX_ERRORS = 500

STRAY = "unexpected"
"""How the problem starts when it is a single character, whatever surrounds it."""
COUNTED_AS_EMPTY = "is undefined, so it printed nothing here"
"""How the remedy ends when an undefined name is the cause."""

COMMENT = re.compile(r"(?:#|//).*")

_MISTAKES = frozenset({"COMMA", "ODD_SPACE", "BLOCK_COMMENT", "GARBLED"})
_NON_BLANK = re.compile(r"[^ \t]+")
_LABEL_NAME = re.compile(r"(?:(?!//)[^\s:#])+")
_SEPARATOR = re.compile(r"\s*(?P<separator>;)(?P<line_end>[ \t]*(?:\n|#|//))?")
_STATEMENT_END = re.compile(r"[;\n#]|//|\Z")
_PROSE = re.compile(r"[ \t]*[^\s;#/:][^;:\n]*(?:\n|\Z)")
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
        remedy, fix = f"{quoted(name)} {COUNTED_AS_EMPTY}", None
    return Diagnostic(code, problem, origin.span, remedy, related=origin.related, fix=fix)


def edit_at(expansion: Expansion, start: int, end: int, text: str) -> Edit | None:
    """The edit of the source that replaces some expanded text, if the author wrote that text."""
    origin = expansion.origin(start, end)
    return Edit(origin.span, text) if origin.literal else None


def insertion_after(expansion: Expansion, word: Word | Statement, text: str) -> Edit:
    """The edit that adds text after a word, or after the tag that printed it."""
    span = expansion.origin(word.end - 1, word.end).span
    return Edit(span.source.span(span.end), text)


def bundle_break(expansion: Expansion, statements: Sequence[Statement]) -> Fix | None:
    """The fix that makes `;;` of the `;` after one of these: the last that ends a line, if any."""
    marks = [m for s in statements if (m := _SEPARATOR.match(expansion.text, s.end))]
    mark = max(reversed(marks), key=lambda m: m["line_end"] is not None, default=None)
    if mark is None or not (edit := edit_at(expansion, *mark.span("separator"), ";;")):
        return None
    # In a macro or a loop, the other expansions may be right as they are.
    is_shared = expansion.origin(*mark.span("separator")).frame is not None
    return Fix("End the bundle with `;;`", (edit,), guess=len(statements) > 1 or is_shared)


def fix_of(title: str, *edits: Edit | None) -> Fix | None:
    possible = tuple(edit for edit in edits if edit)
    return Fix(title, possible) if len(possible) == len(edits) else None


def _surroundings(text: str, where: Word | Statement) -> tuple[int, int]:
    """The instruction around a place, as far as it lies on the same lines."""
    near = max(where.start - 1000, 0)
    start = max(text.rfind("\n", near, where.start), text.rfind(";", near, where.start), near - 1)
    end = _STATEMENT_END.search(text, where.end, where.end + 1000)
    return start + 1, end.start() if end else where.end


def _may_be_instruction(line: str) -> bool:
    """Unlike `set up the loop`, an instruction with several operands holds a digit."""
    meanings = [i for revision in REVISIONS.values() for i in revision.lookup(line.split()[0])]
    return any(len(i.operands) < 2 or re.search(r"\d", line) for i in meanings)


def _word(token: Token) -> Word:
    return Word(token.value, token.start_pos or 0, token.end_pos or 0)


def _label_name(token: Token) -> Word:
    name, start = _LABEL_NAME.match(token.value), token.start_pos or 0
    assert name
    return Word(name.group(), start, start + name.end())


def _colon(label: Token) -> Word:
    end = label.end_pos or 0
    return Word(":", end - 1, end)


class _Builder(Transformer[Token, Any]):
    def statement(self, tokens: list[Token]) -> Statement:
        words, garbled = [], False
        for token in tokens:
            at, garbled = token.start_pos or 0, garbled or token.type == "GARBLED"
            words += [Word(m[0], at + m.start(), at + m.end()) for m in _NON_BLANK.finditer(token)]
        return Statement(words[0], tuple(words[1:]), garbled)

    def bundle(self, items: list[Any]) -> tuple[Word | None, tuple[Statement, ...]]:
        label = _label_name(items.pop(0)) if isinstance(items[0], Token) else None
        return label, tuple(items)

    def start(self, items: list[Any]) -> tuple[BundleSyntax, ...]:
        pairs = zip_longest(items[::2], map(_word, items[1::2]))
        return tuple(BundleSyntax(label, statements, end) for (label, statements), end in pairs)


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
        self.previous: Token | None = None
        """The last token that the parser took."""
        self.is_recovering = False
        """Whether it has refused one since."""
        self.skip_to = 0

    def parse(self) -> Tree:
        lexed = _lark().lex(self.expansion.text)
        for token in self._tokens(islice(lexed, _MAX_TOKENS)):
            try:
                self._feed(token)
            except UnexpectedToken:
                self.is_recovering = True
                self._recover(token)
        if binary := next((e for e in self.errors if e.span.text == "\0"), None):
            return Tree((), (), (binary,))  # it is no text, so all else is noise
        if surplus := next(lexed, None):
            problem = "the program is far larger than the limit of the instruction memory"
            error = error_at(self.expansion, _word(surplus), "out-of-range", problem)
            return Tree((), (), (error,))
        return Tree(self._finish(), tuple(self.stray_labels), tuple(self.errors))

    def _feed(self, token: Token) -> None:
        self.parser.feed_token(token)
        self.previous, self.is_recovering = token, False

    def _error(self, where: Word, problem: str, remedy: str = "", fix: Fix | None = None) -> None:
        if len(self.errors) < MAX_ERRORS:
            self.errors.append(error_at(self.expansion, where, "syntax", problem, remedy, fix))

    # ---- Mistakes among the characters

    def _tokens(self, lexed: Iterator[Token]) -> Iterator[Token]:
        """The tokens that the grammar knows. Each instruction gets one error of each kind."""
        mistakes: dict[str, list[Word]] = {}
        for token in lexed:
            if (token.start_pos or 0) < self.skip_to:
                continue
            if token.type in _MISTAKES:
                mistakes.setdefault(token.type, []).append(_word(token))
                if token.type == "GARBLED":
                    yield token.update(type="LABEL") if token.endswith(":") else token
                continue
            if mistakes and token.type != "WORDS":
                self._report(mistakes)
            yield token
        self._report(mistakes)

    def _report(self, mistakes: dict[str, list[Word]]) -> None:
        for kind, words in mistakes.items() if len(self.errors) < MAX_ERRORS else ():
            text, start, _ = words[0]
            valid = _VALID_START.match(text) if kind == "GARBLED" else None
            skipped = min(valid.end(), len(text) - 1) if valid else 0
            origin = self.expansion.origin(start + skipped, start + skipped + 1)
            if kind == "COMMA":
                remedy = "separate operands with spaces, not commas"
                fix = fix_of("Remove the commas", *map(self._as_space, words))
            elif kind == "ODD_SPACE":
                remedy = "use an ordinary space"
                fix = fix_of("Use ordinary spaces", *map(self._as_space, words))
            else:
                remedy, fix = remedy_for(text[skipped], origin.span)
                fix = fix if origin.literal else None
            problem = f"{STRAY} {describe_character(text[skipped])}"
            error = Diagnostic("syntax", problem, origin.span, remedy, "error", origin.related, fix)
            self.errors.append(error)
        mistakes.clear()

    def _as_space(self, word: Word) -> Edit | None:
        spaced = word.text == "," and self.expansion.text[word.end : word.end + 1] in " \t\n;"
        return edit_at(self.expansion, word.start, word.end, "" if spaced else " ")

    # ---- Mistakes in their order

    def _recover(self, token: Token) -> None:
        if token.type == "LABEL":
            self._recover_label(token)
        elif len(self.errors) < MAX_ERRORS:
            self._report_separator(_word(token))

    def _report_separator(self, word: Word) -> None:
        removal = fix_of(f"Remove the `{word.text}`", edit_at(self.expansion, *word[1:], ""))
        prose = _PROSE.match(self.expansion.text, word.end, word.end + 1000)
        if word.text == ":":
            self._error(word, "this `:` follows no label", "remove it, or name the label", removal)
        elif prose and not _may_be_instruction(prose.group()):
            fix = fix_of("Use `#`", edit_at(self.expansion, *word[1:], "#"))
            self._error(word, f"`{word.text}` does not start a comment", "use `#`", fix)
            self.skip_to = prose.end()
        elif self.previous and self.previous.type == "LABEL":
            remedy = "a label stands directly before an instruction"
            self._error(word, f"expected an instruction, found `{word.text}`", remedy, removal)
        else:
            what = "bundle" if word.text == ";;" else "instruction"
            self._error(word, f"this `{word.text}` ends an empty {what}", "remove it", removal)

    def _recover_label(self, token: Token) -> None:
        assert self.previous
        if self.previous.type == "LABEL":
            remedy = f"use {quoted(_label_name(self.previous).text)} for both"
            self._error(_colon(token), "a bundle can have only one label", remedy)
            self.stray_labels.append(_label_name(token))
            return
        previous = _word(self.previous)
        if previous.end == token.start_pos and previous.text != ";":
            self._error(_colon(token), "a label is one word, and a sign starts another", "use `_`")
            self._feed(Token("GARBLED", "?", previous.end))  # so that its start is no mnemonic
        else:
            edit = insertion_after(self.expansion, previous, ";" if previous.text == ";" else ";;")
            fix, remedy = fix_of("Add the `;;`", edit), "a `;;` is missing before it"
            self._error(_colon(token), "a label must start a bundle", remedy, fix)
            between = self.expansion.text[previous.end : token.start_pos]
            if previous.text != ";" and "\n" not in between:
                # The name may be the last operand, or the second word of a label.
                self._feed(Token("GARBLED", "?", previous.end))
        self._feed(Token("BUNDLE_END", "", previous.end, end_pos=previous.end))
        self._feed(token)

    def _finish(self) -> tuple[BundleSyntax, ...]:
        last = self.previous
        dangling = last is not None and last.type == "LABEL"
        if last and dangling:
            if not self.is_recovering:
                remedy = "a label needs an instruction after it"
                self._error(_colon(last), "the program ends after this label", remedy)
            self.stray_labels.append(_label_name(last))
            self._feed(Token("GARBLED", "?", last.end_pos))  # completes a bundle that is dropped
        elif last is None and not self.errors:
            start = self.expansion.source.span(0)
            self.errors.append(Diagnostic("syntax", "the program has no instructions", start))
        bundles: tuple[BundleSyntax, ...] = self.parser.feed_eof()  # type: ignore[no-untyped-call]
        return bundles[:-1] if dangling else bundles
