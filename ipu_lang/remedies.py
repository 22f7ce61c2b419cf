"""What the author of a wrong instruction probably meant."""

from __future__ import annotations

import re

from ipu_lang.diagnostics import closest
from ipu_lang.isa import REVISIONS, Revision
from ipu_lang.isa.operands import Operand, parse_number, spelling
from ipu_lang.isa.revision import Instruction
from ipu_lang.syntax import Statement, Word

Remedy = tuple[str, str | None]
"""Advice, and the word to write instead if that is certain enough for a fix."""


def for_mnemonic(revision: Revision, statement: Statement) -> Remedy:
    written = statement.mnemonic.text
    homes = " and ".join(sorted(r.name for r in REVISIONS.values() if r.lookup(written)))
    foreign = f"this is a {homes} instruction, and the file is {revision.name}" if homes else ""
    if retired := revision.retired.get(written.upper()):
        advice = ": ".join(filter(None, [foreign, f"use `{retired.successor}`"]))
        return (f"{advice} ({retired.note})", None) if retired.note else (advice, retired.successor)
    if revision.lookup(written.lower()):
        return (
            f"{revision.name} takes mnemonics in lower case: write `{written.lower()}`",
            written.lower(),
        )
    if foreign:
        return foreign, None
    count = len(statement.operands)
    fitting = [i.mnemonic for i in revision.instructions if len(i.operands) == count]
    if match := closest(written, fitting):
        return f"did you mean `{match}`?", match
    if match := closest(written, revision.mnemonics):
        return f"did you mean `{match}`?", None
    return f"revision {revision.name} has no such instruction", None


def for_operand_count(revision: Revision, instruction: Instruction, statement: Statement) -> str:
    return "; ".join(
        filter(None, [f"write `{instruction.signature}`", _foreign_form(revision, statement)])
    )


def for_operand(revision: Revision, statement: Statement, operand: Operand, word: Word) -> Remedy:
    kind, text = operand.type, word.text.lower()
    names = [spelling(meaning) for meaning in kind.names.values()]
    if kind.numbers and re.fullmatch(r"[+-]?\d+\.0+", text):
        return "in Jinja, `/` gives a float and `//` an integer", None
    plain = re.sub(r"(?<![0-9])0+(?=[0-9])", "", text)
    if plain != text and (
        plain in kind.codes or (kind.numbers and parse_number(plain) is not None)
    ):
        return f"write `{plain}`, without leading zeros", plain
    if f"{text}.l" in kind.codes:
        return f"write `{word.text}.L` for its low half", f"{word.text}.L"
    if foreign := _foreign_form(revision, statement):
        return foreign, None
    # Another register, or another number, is no spelling mistake.
    if text not in revision.places and not re.fullmatch(r"(lrd?|cr|r|aaq)?[+-]?\d.*", text):
        match = closest(text, names)
        if match and re.sub(r"\D", "", match) == re.sub(r"\D", "", text):
            return f"did you mean `{match}`?", match
    if kind.names and not kind.numbers and parse_number(text) is not None and "cr2" in kind.codes:
        return "it takes no immediate, so have the host put the number in a CR", None
    return "", None


def as_increment(revision: Revision, statement: Statement) -> str | None:
    """For `ADD x x 1`, the mnemonic that adds a number to a register."""
    words = [word.text.lower() for word in statement.operands]
    if len(words) != 3 or words[0] != words[1]:
        return None
    shorter = revision.with_immediate.get(revision[statement.mnemonic.text].mnemonic)
    return shorter if shorter and _accepts(revision[shorter], words[1:]) else None


def _foreign_form(revision: Revision, statement: Statement) -> str:
    words = [word.text.lower() for word in statement.operands]
    homes = [
        other.name
        for other in REVISIONS.values()
        if any(_accepts(i, words) for i in other.lookup(statement.mnemonic.text))
    ]
    if not homes or revision.name in homes:
        return ""
    return f"this is the form of {' and '.join(sorted(homes))}, and the file is {revision.name}"


def _accepts(instruction: Instruction, words: list[str]) -> bool:
    def fits(operand: Operand, word: str) -> bool:
        number, kind = parse_number(word), operand.type
        return (
            kind.is_target or word in kind.codes or (number is not None and number in kind.numbers)
        )

    return len(words) == len(instruction.operands) and all(map(fits, instruction.operands, words))
