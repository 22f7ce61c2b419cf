"""Assembly of a syntax tree for one revision, with error recovery."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import cast

from ipu_lang.assembler import suggestions
from ipu_lang.assembler.labels import Labels
from ipu_lang.assembler.listing import Label, Listing, ListingBundle, ListingEntry
from ipu_lang.diagnostics import MAX_ERRORS, Diagnostic, Edit, Fix, Related, counted, quoted
from ipu_lang.isa import Revision
from ipu_lang.isa.encoding import Operation, encode, fills
from ipu_lang.isa.operands import Operand, parse_number
from ipu_lang.isa.revision import Instruction, Slot
from ipu_lang.syntax.source_edits import (
    bundle_break,
    can_only_end_bundle,
    edit_at,
    either,
    error_at,
    fix_of,
    insertion_after,
)
from ipu_lang.syntax.tree import BundleSyntax, Statement, Tree, Word
from ipu_lang.templates import Expansion

_PROSE = re.compile(r"(?:; |.;)[^\n;#]*(?:\n|\Z)")  # from two characters before its first word
_MAX_SUGGESTIONS = 20  # errors after which a search through all labels is not worth its time


def assemble_tree(
    revision: Revision, expansion: Expansion, tree: Tree, *, hardware: bool = False
) -> Listing:
    """`hardware` refuses the slots that only simulation has."""
    return _Assembler(revision, expansion, tree, hardware).run()


class _Assembler:
    def __init__(
        self, revision: Revision, expansion: Expansion, tree: Tree, hardware: bool
    ) -> None:
        self.revision, self.expansion, self.tree = revision, expansion, tree
        self.hardware = hardware
        self.labels = Labels(revision, expansion, tree)
        self.references: dict[Word, Label] = {}
        self.errors: list[Diagnostic] = []
        self.address = 0
        self.taken: dict[Slot, ListingEntry] = {}
        self.may_conflict = True
        """False once the bundle seems to lack a `;;`, which would explain any further conflict."""
        self.statements: list[Statement] = []
        """Those of the bundle so far."""

    def run(self) -> Listing:
        capacity, written = self.revision.capacity, self.tree.bundles
        for address, syntax in enumerate(written):
            for statement in syntax.statements:
                if not self.revision.lookup(statement.mnemonic.text):
                    self.labels.assume(statement.mnemonic, address)
        bundles = tuple(map(self._bundle, range(capacity), written))
        if len(written) > capacity:
            problem = f"the program has {len(written)} bundles, and the limit is {capacity}"
            remedy = "this is the first that does not fit; loop instead of unrolling"
            self._error(written[capacity].statements[0].mnemonic, "out-of-range", problem, remedy)
        errors = (*self.tree.errors, *self.labels.errors, *self.errors)
        labels = tuple(self.labels.all)
        return Listing(self.revision, self.expansion, bundles, labels, self.references, errors)

    def _error(
        self, word: Word, code: str, problem: str, remedy: str = "", fix: Fix | None = None,
        related: Sequence[Related] = (),
    ) -> None:  # fmt: skip
        if len(self.errors) < MAX_ERRORS:
            error = error_at(self.expansion, word, code, problem, remedy, fix)
            self.errors.append(error.also(*related))

    def _advise(self, word: Word, code: str, problem: str, advice: suggestions.Suggestion) -> None:
        origin = self.expansion.origin(word.start, word.end)
        fix = advice.fix(origin.span) if origin.literal else None
        if code == "bad-operand" and not origin.literal:
            fix = suggestions.alias_fix(self.expansion, word, advice)
        self._error(word, code, problem, advice.remedy, fix)

    # ---- Bundles and slots

    def _bundle(self, address: int, syntax: BundleSyntax) -> ListingBundle:
        self.address, self.taken, self.statements, self.may_conflict = address, {}, [], True
        entries = tuple(entry for written in syntax.statements for entry in self._entries(written))
        if address + 1 == self.revision.capacity == len(self.tree.bundles):
            self._check_fillers(syntax.statements[0].mnemonic)
        operations = [entry.operation for entry in entries if entry.operation]
        return ListingBundle(address, syntax, entries, encode(self.revision, operations, address))

    def _check_fillers(self, mnemonic: Word) -> None:
        for slot in self.revision.slots:
            if slot not in self.taken and not fills(self.revision, slot, self.address):
                problem = f"the last bundle cannot be filled with `{slot.filler}`"
                remedy = f"give it a `{slot.kind}` instruction of its own"
                self._error(mnemonic, "out-of-range", problem, remedy)

    def _free_slot(self, choices: Sequence[Instruction]) -> tuple[Slot, Instruction] | None:
        for slot in self.revision.slots:
            for instruction in choices:
                if instruction.slot == slot.kind and slot not in self.taken:
                    return slot, instruction
        return None

    def _report_full(self, mnemonic: Word, choices: Sequence[Instruction]) -> None:
        kinds = {instruction.slot for instruction in choices}
        holders = [entry for slot, entry in self.taken.items() if slot.kind in kinds]
        kind = f"`{choices[0].slot}` " if len(kinds) == 1 else ""
        problem = f"no {kind}slot is free for `{mnemonic.text}`: a bundle has {len(holders)}"
        if len(kinds) == 1 and any(e.instruction and e.instruction.is_nop for e in holders):
            self._conflict(mnemonic, problem, holders, "a written no-op takes a slot: remove it")
        else:
            self._conflict(mnemonic, problem, holders)

    def _conflict(
        self, mnemonic: Word, problem: str, others: list[ListingEntry], remedy: str = ""
    ) -> None:
        if not self.may_conflict:
            return
        fix = None
        if not remedy:
            first = min(entry.statement.start for entry in others)
            ends = [statement for statement in self.statements if statement.start >= first]
            remedy, fix = "end the bundle before it with `;;`", bundle_break(self.expansion, ends)
            self.may_conflict = False
        origins = (self.expansion.origin(e.statement.start, e.statement.end) for e in others)
        related = [Related(origin.span, "already in this bundle") for origin in origins]
        self._error(mnemonic, "slot-conflict", problem, remedy, fix, related)

    def _may_join(self, mnemonic: Word, slot: Slot, instruction: Instruction) -> bool:
        if instruction.is_nop:
            return True
        if self.hardware and not slot.hardware:
            problem = f"the hardware has no `{slot.kind}` slot for `{mnemonic.text}`"
            self._conflict(mnemonic, problem, [], "remove it, or assemble for the emulator")
            return False
        for entry in self.taken.values():
            other = entry.instruction
            assert other
            if instruction.excludes(other):
                problem = f"`{instruction.mnemonic}` cannot share a bundle with `{other.mnemonic}`"
                self._conflict(mnemonic, problem, [entry])
                return False
        return True

    # ---- Instructions

    def _entries(self, statement: Statement | None) -> Iterator[ListingEntry]:
        """One entry, or more where a forgotten `;` or `:` has run statements together."""
        while statement:
            entry, statement = self._entry(statement)
            if entry.slot:
                self.taken[entry.slot] = entry
            self.statements.append(entry.statement)
            yield entry

    def _entry(self, statement: Statement) -> tuple[ListingEntry, Statement | None]:
        mnemonic, words = statement.mnemonic, statement.operands
        choices = self.revision.lookup(mnemonic.text)
        if statement.garbled:
            return ListingEntry(statement, choices[0] if choices else None), None
        if not choices:
            return self._unknown(statement)
        slot, instruction = self._free_slot(choices) or (None, choices[0])
        if slot is None:
            self._report_full(mnemonic, choices)
        fits = slot is not None and self._may_join(mnemonic, slot, instruction)
        count, rest = len(instruction.operands), None
        if self._starts_instruction(words[count:]):
            statement = Statement(mnemonic, words[:count])
            rest = Statement(words[count], words[count + 1 :])
            self._report_missing_separator(statement, rest, slot)
        elif len(words) != count:
            self._report_operand_count(statement, instruction)
            return ListingEntry(statement, instruction, slot), None
        if slot and fits and not rest:
            texts = tuple([word.text for word in words])
            if operation := _plain_operation(slot, instruction, texts):
                return ListingEntry(statement, instruction, slot, operation), None
        pairs, before = zip(instruction.operands, statement.operands, strict=True), len(self.errors)
        codes = [self._code(statement, operand, word) for operand, word in pairs]
        valid = tuple([code for code in codes if code is not None])
        if len(self.errors) - before in (1, 2):
            self.errors[before:] = self._with_swaps(self.errors[before:], instruction, statement)
        if slot is None or not fits or rest or len(valid) < count:
            return ListingEntry(statement, instruction, slot), rest
        return ListingEntry(statement, instruction, slot, Operation(slot, instruction, valid)), None

    def _with_swaps(
        self, found: list[Diagnostic], instruction: Instruction, statement: Statement
    ) -> list[Diagnostic]:
        """Make one error of two that an exchange explains, and offer each exchange as a fix."""
        pairs, first = suggestions.swaps(instruction, statement), found[0]
        if not pairs or (first.remedy and len(found) == 1 and first.code != "bad-operand"):
            return found
        swaps = [suggestions.swap_fix(self.expansion, pair) for pair in pairs]
        remedy = suggestions.for_swap(statement, pairs[0])
        if len(found) == 2:
            return [replace(first, remedy=remedy, fix=either(*swaps))]
        is_register = all(word.text.lower() in self.revision.places for word in pairs[0])
        if len(pairs) == 1 and (is_register or not first.remedy):
            return [replace(first, remedy=remedy, fix=either(*swaps, *first.fixes))]
        return [replace(first, fix=either(*first.fixes, *swaps))]

    def _starts_instruction(self, words: Sequence[Word]) -> bool:
        """Whether surplus words are a mnemonic with at least its operands."""
        choices = self.revision.lookup(words[0].text) if words else ()
        return bool(choices) and len(choices[0].operands) < len(words)

    def _report_operand_count(self, statement: Statement, instruction: Instruction) -> None:
        expected, found = _operands(len(instruction.operands)), len(statement.operands)
        problem = f"`{instruction.mnemonic}` takes {expected}, not {found}"
        remedy = suggestions.for_operand_count(
            self.revision, instruction, statement, self.expansion
        )
        self._error(statement.mnemonic, "operand-count", problem, remedy)

    def _report_missing_separator(
        self, head: Statement, rest: Statement, slot: Slot | None
    ) -> None:
        kinds = {instruction.slot for instruction in self.revision.lookup(rest.mnemonic.text)}
        free = (s for s in self.revision.slots if s not in self.taken and s is not slot)
        may_share = any(s.kind in kinds for s in free)
        self.may_conflict = False
        if self.expansion.text.startswith(",", head.end):
            return  # the comma has been reported
        edit = insertion_after(self.expansion, head, ";;")
        missing = "a `;` or `;;` is missing" if may_share else "a `;;` is missing"
        self._error(
            head.mnemonic,
            "operand-count",
            f"`{head.mnemonic.text}` takes {_operands(len(head.operands))}, and more follow",
            f"{missing} before `{rest.mnemonic.text}`",
            self._separator_fix(head, rest, edit, may_share),
            [Related(edit.span, f"{missing} here")],
        )

    def _separator_fix(
        self, head: Statement, rest: Statement, edit: Edit, may_share: bool
    ) -> Fix | None:
        guess = not can_only_end_bundle(self.expansion, head)
        end = Fix("Add `;;`, to end the bundle", (edit,), guess)
        if may_share:
            join = Fix("Add `;`, to continue the bundle", (replace(edit, text=";"),))
            # In a bundle of several instructions, the author more likely meant one more.
            return either(join, end) if self.statements else either(end, join)
        if head.mnemonic.text == rest.mnemonic.text and not head.operands:
            repeated = edit_at(self.expansion, head.end, rest.mnemonic.end, "")
            return either(end, fix_of(f"Remove the second `{head.mnemonic.text}`", repeated))
        return end

    def _lacks_colon(self, words: Sequence[Word]) -> bool:
        """Whether the words after an unknown one are whole instructions, as after a label."""
        if not self._starts_instruction(words):
            return False
        rest = words[1 + len(self.revision.lookup(words[0].text)[0].operands) :]
        return not rest or self._starts_instruction(rest)

    def _unknown(self, statement: Statement) -> tuple[ListingEntry, Statement | None]:
        mnemonic, words = statement.mnemonic, statement.operands
        if len(self.errors) >= MAX_ERRORS:
            return ListingEntry(statement), None
        problem = f"unknown mnemonic {quoted(mnemonic.text)}"
        is_target = mnemonic.text in self._targets
        start = mnemonic.text.lower()
        is_unfinished = "." in start and any(
            name.lower().startswith(start) for name in self.revision.mnemonics
        )
        if self._lacks_colon(words) and (is_target or not is_unfinished):
            edit = insertion_after(self.expansion, mnemonic, ":")
            is_certain = (
                is_target and not self.statements and mnemonic.text not in self.labels.named
            )
            fix = Fix("Add the `:`", (edit,), guess=not is_certain)
            self._error(mnemonic, "unknown-mnemonic", problem, "if it is a label, add a `:`", fix)
            return ListingEntry(Statement(mnemonic, ())), Statement(words[0], words[1:])
        advice = suggestions.for_mnemonic(self.revision, statement)
        if is_target and not words:
            advice = suggestions.Suggestion("if it is a label, end it with `:`, not `;`")
        elif is_target and self.revision.lookup(words[0].text):
            advice = suggestions.Suggestion("if it is a label, add a `:`")
        elif _PROSE.match(self.expansion.text, max(mnemonic.start - 2, 0)) and not advice.word:
            advice = suggestions.Suggestion("if this is a comment, start it with `#`")
        self._advise(mnemonic, "unknown-mnemonic", problem, advice)
        return ListingEntry(statement), None

    @cached_property
    def _targets(self) -> set[str]:
        """The words that end a branch, which is where it names its label."""
        statements = (statement for bundle in self.tree.bundles for statement in bundle.statements)
        branches = {i.mnemonic.lower() for i in self.revision.instructions if _has_target(i)}
        return {
            statement.operands[-1].text
            for statement in statements
            if statement.operands
            and any(
                word.text.lower() in branches for word in (statement.mnemonic, *statement.operands)
            )
        }

    # ---- Operands

    def _code(self, statement: Statement, operand: Operand, word: Word) -> int | None:
        kind, text = operand.type, word.text.lower()
        if kind.is_target:
            return self._target(operand, word)
        code = operand.code_of(text)
        if code is not None or len(self.errors) >= MAX_ERRORS:
            return code
        if (kind.numbers and parse_number(text) is not None) or text in kind.too_large:
            problem = f"{quoted(word.text)} is out of range"
            self._error(word, "out-of-range", problem, f"`{operand.name}` takes {kind.summary}")
            return None
        problem = f"expected {kind.summary} for `{operand.name}`, found {quoted(word.text)}"
        if shorter := suggestions.as_increment(self.revision, statement):
            first, second, amount = statement.operands
            renamed = edit_at(self.expansion, *statement.mnemonic[1:], shorter)
            fix = fix_of(f"Use `{shorter}`", renamed, self._removal(first, second))
            remedy = f"write `{shorter} {first.text} {amount.text}`"
            self._error(word, "bad-operand", problem, remedy, fix)
        else:
            advice = (
                suggestions.for_alias(self.expansion, operand, word)
                or suggestions.for_constant(self.expansion, operand, word)
                or suggestions.for_operand(self.revision, statement, operand, word)
            )
            self._advise(word, "bad-operand", problem, advice)
        return None

    def _removal(self, kept: Word, removed: Word) -> Edit | None:
        """The edit that drops an operand written just like the one before it."""
        first, second = (self.expansion.origin(w.start, w.end).span for w in (kept, removed))
        between = first.source.text[first.end : second.start]
        alike = first.source is second.source and first.text == second.text and between.isspace()
        return Edit(first.source.span(first.end, second.end), "") if alike else None

    def _target(self, operand: Operand, word: Word) -> int | None:
        if word.text.startswith("+"):
            distance = parse_number(word.text)
            if distance is None:
                problem = f"{quoted(word.text)} is not a valid bundle offset"
                self._error(word, "bad-operand", problem, "write `+N`, or a label without the `+`")
            elif self.address + distance in operand.type.numbers:
                return self.address + distance
            else:
                problem = f"{quoted(word.text)} from bundle {self.address} is out of range"
                self._error(
                    word, "out-of-range", problem, f"the last is {operand.type.numbers[-1]}"
                )
        elif label := self.labels.find(word.text, self.address):
            self.references[word] = label
            # A label past the end has been reported as a program that is too long.
            return min(label.address, operand.type.numbers[-1])
        else:
            advice = suggestions.Suggestion(self.labels.why_not_found(word.text))
            if not advice.remedy and len(self.errors) < _MAX_SUGGESTIONS:
                advice = suggestions.for_label(word.text, self.labels.named, self._targets)
            self._advise(word, "undefined-label", f"undefined label {quoted(word.text)}", advice)
        return None


@lru_cache(maxsize=2048)
def _plain_operation(
    slot: Slot, instruction: Instruction, words: tuple[str, ...]
) -> Operation | None:
    """The operation, unless an operand is wrong or is a target. Most of them repeat."""
    codes = tuple(map(Operand.code_of, instruction.operands, words))
    return None if None in codes else Operation(slot, instruction, cast("tuple[int, ...]", codes))


def _has_target(instruction: Instruction) -> bool:
    return any(operand.type.is_target for operand in instruction.operands)


def _operands(count: int) -> str:
    return counted(count, "operand") if count else "no operands"
