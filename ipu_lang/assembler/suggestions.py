"""Suggestions for a wrong mnemonic or operand."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import combinations, pairwise

from ipu_lang.diagnostics import Fix, quoted
from ipu_lang.isa import REVISIONS, Revision
from ipu_lang.isa.operands import Operand, parse_number, spelling
from ipu_lang.isa.revision import Instruction
from ipu_lang.project.headers.parsing import Header
from ipu_lang.source import Source, Span
from ipu_lang.source_tree.declarations import assignment_in
from ipu_lang.source_tree.lexer import scan_tags
from ipu_lang.spelling import Correction, correct, has_same_letters, one_edit_away
from ipu_lang.syntax.tree import Statement, Word
from ipu_lang.templates import Expansion


@dataclass(frozen=True)
class Suggestion:
    remedy: str
    word: str | None = None
    """What a fix writes in place of the wrong word."""
    guess: bool = False
    others: tuple[str, ...] = ()
    """What the author may have meant instead of `word`."""

    def fix(self, span: Span) -> Fix | None:
        if self.word is None:
            return None
        return Correction((self.word, *self.others), not self.guess).fix(span)


def respelling(word: str, candidates: Collection[str]) -> Suggestion | None:
    correction = correct(word, candidates)
    if correction is None:
        return None
    names = correction.names
    remedy = f"did you mean {' or '.join(map(quoted, names))}?"
    return Suggestion(remedy, names[0], not correction.is_certain, names[1:])


def for_label(name: str, labels: Collection[str], targets: Collection[str]) -> Suggestion:
    """Advise on an undefined label, which is either misspelt here or was never written."""
    definition = f"put {quoted(name + ':')} before a bundle"
    advice = respelling(name, labels)
    if advice is None or advice.word is None:
        return Suggestion(definition)
    # `loop2` is no typo for `loop1`, and a label that another branch uses has its purpose.
    if not advice.guess and advice.word not in targets and has_same_letters(name, advice.word):
        return advice
    return replace(advice, remedy=f"{advice.remedy} If not, {definition}", guess=True)


def for_mnemonic(revision: Revision, statement: Statement) -> Suggestion:
    written = statement.mnemonic.text
    others = (other for other in REVISIONS.values() if other is not revision)
    homes = " and ".join(sorted(r.name for r in others if r.lookup(written.lower())))
    foreign = f"this is a {homes} instruction, and the file is {revision.name}" if homes else ""
    if retired := revision.retired.get(written.upper()):
        remedy = ": ".join(filter(None, [foreign, f"use `{retired.successor}`"]))
        if retired.note:
            return Suggestion(f"{remedy} ({retired.note})")
        return Suggestion(remedy, retired.successor)
    if revision.lookup(lower := written.lower()):
        return Suggestion(f"{revision.name} takes mnemonics in lower case: write `{lower}`", lower)
    words = [word.text.lower() for word in statement.operands]
    fitting = {i.mnemonic: None for i in revision.instructions if i.takes(words)}
    if foreign and (older := _before_renaming(revision, written)):
        return Suggestion(f"{foreign}: use `{older}`", older, guess=older not in fitting)
    if foreign:
        return Suggestion(foreign)
    if advice := respelling(written, fitting):
        return advice
    family = [m for m in revision.mnemonics if m.lower().startswith((f"{lower}.", f"{lower}_"))]
    family = family or [m for m in revision.mnemonics if m.lower().endswith(f".{lower}")]
    if family:
        return Suggestion(f"write {' or '.join(f'`{mnemonic}`' for mnemonic in family)}")
    if advice := respelling(written, revision.mnemonics):
        return replace(advice, guess=True)
    return Suggestion(f"revision {revision.name} has no such instruction")


def _before_renaming(revision: Revision, mnemonic: str) -> str | None:
    """This revision's name for what a later one calls `mnemonic`."""
    retired = (item for other in REVISIONS.values() for item in other.retired.items())
    names = (old for old, new in retired if new.successor == mnemonic.upper() and not new.note)
    return next((i.mnemonic for name in names for i in revision.lookup(name.lower())), None)


def for_operand_count(
    revision: Revision, instruction: Instruction, statement: Statement, expansion: Expansion
) -> str:
    words, count = (statement.mnemonic, *statement.operands), len(instruction.operands)
    gaps = [expansion.text[a.end : b.start] for a, b in pairwise(words)]
    if len(gaps) > count + 1 and "\n" in gaps[count]:
        return f"a `;` may be missing before {quoted(words[count + 1].text)}"
    for gap, word in zip(gaps[:count], statement.operands, strict=False):
        if "\n" in gap and revision.lookup(word.text):
            return f"`{instruction.signature}` may be unfinished before {quoted(word.text)}"
    if len(gaps) > count and "" in gaps:
        return "a sign starts a new word; arithmetic goes in `{{ }}`, and names take `_`"
    remedies = [f"write `{instruction.signature}`", _foreign_form(revision, statement)]
    return "; ".join(filter(None, remedies))


def for_alias(expansion: Expansion, operand: Operand, word: Word) -> Suggestion | None:
    """For the name of a Jinja variable that lacks its braces."""
    if word.text.isidentifier() and word.text in _assigned_names(expansion.source):
        tag = f"{{{{ {word.text} }}}}"
        rivals = tuple(one_edit_away(word.text, operand.type.codes))
        return Suggestion(f"write `{tag}`", tag, guess=bool(rivals), others=rivals)
    return None


@lru_cache(maxsize=1)  # each wrong operand of a source asks
def _assigned_names(source: Source) -> frozenset[str]:
    assignments = map(assignment_in, scan_tags(source))
    return frozenset(assignment.target.text for assignment in assignments if assignment)


def for_constant(expansion: Expansion, operand: Operand, word: Word) -> Suggestion | None:
    """For a number in a vertex, whose template can ask for a CR that holds it."""
    is_wanted = "cr2" in operand.type.codes and parse_number(word.text) is not None
    if is_wanted and Header.find(expansion.source, "ipu:vertex"):
        return Suggestion(
            "it takes no immediate, so ask for a CR that holds it with `{{ cr(...) }}`"
        )
    return None


def for_operand(
    revision: Revision, statement: Statement, operand: Operand, word: Word
) -> Suggestion:
    kind, text = operand.type, word.text.lower()
    if kind.numbers and re.fullmatch(r"[+-]?\d+\.0+", text):
        return Suggestion("in Jinja, `/` gives a float and `//` an integer")
    plain = re.sub(r"(?<![0-9])0+(?=[0-9])", "", text)
    if plain != text and kind.takes(plain):
        # `lr01` may be a typo for `lr10`, and `010` is 8 to a C programmer.
        exchanged = re.sub(r"(?<![0-9])0([1-9])", r"\g<1>0", text)
        others = (exchanged,) if exchanged != text and kind.takes(exchanged) else ()
        return Suggestion(
            f"write `{plain}`, without leading zeros", plain, guess=True, others=others
        )
    if f"{text}.l" in kind.codes:
        high = (f"{word.text}.H",) if f"{text}.h" in kind.codes else ()
        return Suggestion(
            f"write `{word.text}.L` for its low half", f"{word.text}.L", guess=True, others=high
        )
    if foreign := _foreign_form(revision, statement):
        return Suggestion(foreign)
    if (number := parse_number(text)) is not None:
        if str(number) in kind.codes:
            return Suggestion(f"it is a keyword, so write `{number}`", str(number))
        for index, value in revision.fixed_crs.items():
            if value == number and (name := f"cr{index}") in kind.codes:
                return Suggestion(f"it takes no immediate, but `{name}` always holds {value}", name)
        if "cr2" in kind.codes:
            return Suggestion("it takes no immediate, so have the host put the number in a CR")
    # Another register, number or keyword is no spelling mistake.
    is_word = any(text in o.type.codes for i in revision.instructions for o in i.operands)
    if is_word or text in revision.places or re.match(r"(lrd?|cr|r|aaq)?[+-]?\d", text):
        return Suggestion("")
    digits = re.sub(r"\D", "", text)
    names = [n for n in map(spelling, kind.names.values()) if re.sub(r"\D", "", n) == digits]
    return respelling(text, names) or Suggestion("")


def swapped(instruction: Instruction, statement: Statement) -> str:
    """A remedy for wrong operands, if one exchange of two, and no other, would mend them all."""
    written, mended = [word.text for word in statement.operands], []
    for first, second in combinations(range(len(written)), 2):
        words = written.copy()
        words[first], words[second] = words[second], words[first]
        if instruction.takes(words):
            mended.append(" ".join([statement.mnemonic.text, *words]))
    return f"two operands may be swapped: `{mended[0]}`" if len(mended) == 1 else ""


def as_increment(revision: Revision, statement: Statement) -> str | None:
    """For `ADD x x 1`, the mnemonic that adds a number to a register."""
    words = [word.text.lower() for word in statement.operands]
    if len(words) != 3 or words[0] != words[1]:
        return None
    shorter = revision.with_immediate.get(revision[statement.mnemonic.text].mnemonic)
    return shorter if shorter and revision[shorter].takes(words[1:]) else None


def _foreign_form(revision: Revision, statement: Statement) -> str:
    words = [word.text.lower() for word in statement.operands]
    homes = [
        other.name
        for other in REVISIONS.values()
        if any(i.takes(words) for i in other.lookup(statement.mnemonic.text))
    ]
    if not homes or revision.name in homes:
        return ""
    return f"this is the form of {' and '.join(sorted(homes))}, and the file is {revision.name}"
