"""Suggestions for a wrong mnemonic or operand."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import combinations, pairwise

from ipu_lang.diagnostics import Edit, Fix, quoted
from ipu_lang.isa import REVISIONS, Revision
from ipu_lang.isa.operands import Operand, parse_number, spelling
from ipu_lang.isa.registers import Place
from ipu_lang.isa.revision import Instruction
from ipu_lang.project.headers.parsing import Header
from ipu_lang.records import record
from ipu_lang.source import Source, Span
from ipu_lang.source_tree.declarations import assignment_in
from ipu_lang.source_tree.lexer import Tag, scan_tags, split_at_tags
from ipu_lang.source_tree.lexical import STRING
from ipu_lang.spelling import Correction, correct, has_same_letters, one_edit_away
from ipu_lang.syntax.source_edits import insertion_after
from ipu_lang.syntax.tree import Statement, Word
from ipu_lang.templates import Expansion


@record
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
    if word.text.isidentifier() and word.text in _assignments(expansion.source):
        tag = f"{{{{ {word.text} }}}}"
        rivals = tuple(one_edit_away(word.text, operand.type.codes))
        return Suggestion(f"write `{tag}`", tag, guess=bool(rivals), others=rivals)
    return None


@lru_cache(maxsize=1)  # each wrong operand of a source asks
def _assignments(source: Source) -> Mapping[str, list[Span]]:
    values: dict[str, list[Span]] = {}
    for target, value in filter(None, map(assignment_in, scan_tags(source))):
        values.setdefault(target.text, []).append(value)
    return values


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
        return _half_of(revision, statement, operand, word.text)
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
        return _other_kind(revision, operand, word.text)
    digits = re.sub(r"\D", "", text)
    names = [n for n in map(spelling, kind.names.values()) if re.sub(r"\D", "", n) == digits]
    return respelling(text, names) or Suggestion("")


def _half_of(revision: Revision, statement: Statement, operand: Operand, cr: str) -> Suggestion:
    """A number format goes in the high half, and no half serves two operands."""
    formats = {mode.scaling.operand for mode in revision.modes.values() if mode.scaling}
    taken = {word.text.lower() for word in statement.operands if operand.name in revision.packed}
    halves = [f"{cr}.{half}" for half in ("HL" if operand.name in formats else "LH")]
    first, *others = [half for half in halves if half.lower() not in taken] or halves
    which = "high" if first.endswith("H") else "low"
    remedy = f"write `{first}` for its {which} half"
    if operand.name in formats:
        remedy += ", and have the host put the format there"
    return Suggestion(remedy, first, guess=True, others=tuple(others))


def _other_kind(revision: Revision, operand: Operand, written: str) -> Suggestion:
    """For a register of the wrong kind: those of the right kind that have its number."""
    number = re.fullmatch(r"[a-z]+(\d+)(\.[lh])?", written.lower())
    if not number or number[0].partition(".")[0] not in revision.places:
        return Suggestion("")
    places = (meaning for meaning in operand.type.names.values() if isinstance(meaning, Place))
    names = [place.name for place in places if re.sub(r"\D", "", place.name) == number[1]]
    if not names:
        return Suggestion("")
    first, *others = (name.upper() if written.isupper() else name for name in names[:2])
    return Suggestion(f"did you mean `{first}`?", first, guess=True, others=tuple(others))


def alias_fix(expansion: Expansion, word: Word, advice: Suggestion) -> Fix | None:
    """For an operand that `{{ name }}` prints: change the argument or `set` that gives it."""
    origin = expansion.origin(word.start, word.end)
    tag = next(split_at_tags(origin.span), None)
    if advice.word is None or not isinstance(tag, Tag):
        return None
    if advice.word.startswith(f"{word.text}."):
        suffix = advice.word.removeprefix(word.text)
        return Fix(f"Add `{suffix}`", (insertion_after(expansion, word, suffix),), guess=True)
    values = _assignments(tag.span.source).get(tag.body.text, [])
    macro = next((frame for frame in origin.frames if frame.kind == "macro"), None)
    if macro and tag.body.text in macro.variables:
        call = macro.site
        strings = re.compile(STRING).finditer(call.source.text, call.start, call.end)
        values = [call.source.span(*s.span()) for s in strings if s[0][1:-1] == word.text]
    if len(values) != 1 or values[0].text[1:-1] != word.text or "{" in advice.word:
        return None
    inside = values[0].source.span(values[0].start + 1, values[0].end - 1)
    title = f"Make `{tag.body.text}` stand for `{advice.word}`"
    return Fix.replacing(inside, advice.word, title).or_else()


def swaps(instruction: Instruction, statement: Statement) -> list[tuple[Word, Word]]:
    """The pairs of operands whose exchange would mend all the wrong ones."""
    pairs = combinations(statement.operands, 2)
    return [pair for pair in pairs if instruction.takes(_exchanged(statement, *pair)[1:])]


def for_swap(statement: Statement, pair: tuple[Word, Word]) -> str:
    return f"two operands may be swapped: `{' '.join(_exchanged(statement, *pair))}`"


def swap_fix(expansion: Expansion, pair: tuple[Word, Word]) -> Fix | None:
    """Exchange two operands as they are written, if no tag prints more than one of them."""
    origins = [expansion.origin(word.start, word.end) for word in pair]
    first, second = (origin.span for origin in origins)
    if origins[0].frame is not origins[1].frame or first.source != second.source:
        return None
    edges = (edge for word in pair for edge in (word.start - 1, word.end))
    if first.end >= second.start or not all(expansion.origin(e, e + 1).literal for e in edges):
        return None
    edits = (Edit(first, second.text), Edit(second, first.text))
    # Both may be in place, and be registers of the wrong kind.
    return Fix(f"Swap {quoted(first.text)} and {quoted(second.text)}", edits, guess=True)


def _exchanged(statement: Statement, first: Word, second: Word) -> list[str]:
    partner = {first: second, second: first}
    return [partner.get(word, word).text for word in (statement.mnemonic, *statement.operands)]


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
