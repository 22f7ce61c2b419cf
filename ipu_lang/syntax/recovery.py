"""The full parser of rendered text: Lark's, with error recovery."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedToken

from ipu_lang.bad_characters import describe_character, remedy_for
from ipu_lang.diagnostics import MAX_ERRORS, Cause, Diagnostic, Edit, Fix, quoted
from ipu_lang.isa import REVISIONS
from ipu_lang.source_tree.lexical import COMMENT, COMMENT_START
from ipu_lang.syntax.source_edits import (
    can_only_end_bundle,
    edit_at,
    either,
    error_at,
    fix_of,
    insertion_after,
)
from ipu_lang.syntax.tree import MAX_TOKENS, BundleSyntax, Statement, Tree, Word
from ipu_lang.templates import Expansion

_MISTAKES = frozenset({"COMMA", "ODD_SPACE", "BLOCK_COMMENT", "GARBLED"})
_NON_BLANK = re.compile(r"[^ \t]+")
_LABEL_NAME = re.compile(rf"(?:(?!{COMMENT_START})[^\s:])+")
_PROSE = re.compile(r"[ \t]*[^\s;#/:][^;:\n]*(?:\n|\Z)")
_INVISIBLE_JOINT = re.compile(r"(?<=[\w.])[\u200b\ufeff]+[\w.]|(?<=[^;];)[\u200b\ufeff]+;(?!;)")
_NEXT_WORD = re.compile(rf"\s*(?:{COMMENT.pattern}\n\s*){{0,100}}([\w.]+)")
_VALID_START = re.compile(r"(?:[+-]?[A-Za-z0-9_][A-Za-z0-9_.]*)*")


def parse_with_recovery(expansion: Expansion) -> Tree:
    return _Driver(expansion).parse()


def _may_be_instruction(line: str) -> bool:
    """Unlike `set up the loop`, an instruction with several operands holds a digit."""
    meanings = [i for revision in REVISIONS.values() for i in revision.lookup(line.split()[0])]
    return any(len(i.operands) < 2 or re.search(r"\d", line) for i in meanings)


def _is_mnemonic(word: str) -> bool:
    return any(revision.lookup(word) for revision in REVISIONS.values())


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
        self.bundle_start: Token | None = None
        self.is_recovering = False
        """Whether it has refused one since."""
        self.skip_to = 0

    def parse(self) -> Tree:
        lexed = _lark().lex(self.expansion.text)
        for token in self._tokens(islice(lexed, MAX_TOKENS)):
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
        if self.previous is None or self.previous.type == "BUNDLE_END":
            self.bundle_start = token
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
                fix = self._comma_fix(words)
            elif kind == "ODD_SPACE":
                remedy = "use an ordinary space"
                fix = self._odd_space_fix(words)
            else:
                remedy, fix = remedy_for(text[skipped], origin.span)
                fix = fix if origin.literal else None
            problem = f"unexpected {describe_character(text[skipped])}"
            error = Diagnostic("syntax", problem, origin.span, remedy, "error", origin.related, fix)
            self.errors.append(replace(error, cause=Cause.INVALID_CHARACTER))
        mistakes.clear()

    def _comma_fix(self, commas: list[Word]) -> Fix | None:
        removal = fix_of("Remove the commas", *map(self._as_space, commas))
        for comma in commas:
            if self._is_beside_semicolon(comma):
                return either(removal, self._replacement(comma, ";"))
            if self._precedes_mnemonic(comma):
                return either(
                    self._replacement(comma, ";"), self._replacement(comma, ";;"), removal
                )
        return removal

    def _odd_space_fix(self, spaces: list[Word]) -> Fix | None:
        fix = fix_of("Use ordinary spaces", *map(self._as_space, spaces))
        text = self.expansion.text
        # One that has no width and touches text on both sides may not separate anything.
        if any(_INVISIBLE_JOINT.match(text, space.start) for space in spaces):
            removals = (edit_at(self.expansion, space.start, space.end, "") for space in spaces)
            return either(fix_of("Remove the invisible characters", *removals), fix)
        return fix

    def _is_beside_semicolon(self, word: Word) -> bool:
        """Check whether a character would make `;;` if it were a typo for `;`."""
        text = self.expansion.text
        sides = (text[max(word.start - 2, 0) : word.start][::-1], text[word.end : word.end + 2])
        return any(side.startswith(";") and side != ";;" for side in sides)

    def _precedes_mnemonic(self, word: Word) -> bool:
        following = _NEXT_WORD.match(self.expansion.text, word.end)
        return following is not None and _is_mnemonic(following[1])

    def _replacement(self, word: Word, text: str) -> Fix | None:
        title = f"Replace with `{text}`" if text else f"Remove the `{word.text}`"
        return fix_of(title, edit_at(self.expansion, word.start, word.end, text))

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
        removal = self._removal(word)
        prose = _PROSE.match(self.expansion.text, word.end, word.end + 1000)
        if word.text == ":":
            self._error(word, "this `:` follows no label", "remove it, or name the label", removal)
        elif prose and not _may_be_instruction(prose.group()):
            fix = fix_of("Use `#`", edit_at(self.expansion, *word[1:], "#"))
            self._error(word, f"`{word.text}` does not start a comment", "use `#`", fix)
            self.skip_to = prose.end()
        elif self.previous and self.previous.type == "LABEL":
            remedy = "a label goes directly before an instruction"
            self._error(word, f"expected an instruction, found `{word.text}`", remedy, removal)
        else:
            what = "bundle" if word.text == ";;" else "instruction"
            self._error(word, f"this `{word.text}` ends an empty {what}", "remove it", removal)

    def _removal(self, word: Word) -> Fix | None:
        """Offer to remove a separator that ends nothing. What it should end may be missing."""
        removal = self._replacement(word, "")
        span = self.expansion.origin(word.start, word.end).span
        is_repeated = span.source.text.endswith(":" if word.text == ":" else ";;", 0, span.start)
        if is_repeated:
            return removal
        if word.text == ":":
            return either(
                removal, self._replacement(word, ";") if self._is_beside_semicolon(word) else None
            )
        previous = self.previous
        if previous and previous.value == word.text == ";":
            joined = edit_at(self.expansion, _word(previous).start, word.end, ";;")
            return either(removal, fix_of("Join the two into `;;`", joined))
        return either(removal)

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
            if not self._must_start_bundle(token, previous):
                fix = either(fix, self._label_move(token))
            self._error(_colon(token), "a label must start a bundle", remedy, fix)
            between = self.expansion.text[previous.end : token.start_pos]
            if previous.text != ";" and "\n" not in between:
                # The name may be the last operand, or the second word of a label.
                self._feed(Token("GARBLED", "?", previous.end))
        self._feed(Token("BUNDLE_END", "", previous.end, end_pos=previous.end))
        self._feed(token)

    def _must_start_bundle(self, label: Token, previous: Word) -> bool:
        """Check that a label is where its author wants it: first on a line, before a mnemonic."""
        text, written = self.expansion.text, _word(label)
        return (
            "\n" in text[previous.end : written.start]
            and self._precedes_mnemonic(written)
            and not _is_mnemonic(_label_name(label).text)  # `ACC.ADD:` may be `ACC.ADD;`
            and can_only_end_bundle(self.expansion, previous)
        )

    def _label_move(self, label: Token) -> Fix | None:
        first = self.bundle_start
        if first is None or first.type == "LABEL":
            return None
        start, written = _word(first), _word(label)
        return fix_of(
            "Move the label to the start of the bundle",
            edit_at(self.expansion, start.start, start.start + 1, f"{label} {start.text[0]}"),
            edit_at(self.expansion, written.start, written.end, ""),
        )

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
