"""From a syntax tree to the words of one revision, with every error on the way."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ipu_lang import remedies
from ipu_lang.diagnostics import Diagnostic, Edit, Fix, Related, closest, quoted
from ipu_lang.isa import Revision
from ipu_lang.isa.encoding import Operation, encode, fills
from ipu_lang.isa.operands import Operand, parse_number
from ipu_lang.isa.revision import Instruction, Slot
from ipu_lang.labels import Labels
from ipu_lang.listing import Bundle, Entry, Label, Listing
from ipu_lang.syntax import (
    MAX_ERRORS,
    BundleSyntax,
    Statement,
    Tree,
    Word,
    edit_at,
    error_at,
    fix_of,
    insertion_after,
)
from ipu_lang.templates import Expansion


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
        self.taken: dict[Slot, Entry] = {}

    def run(self) -> Listing:
        capacity, written = self.revision.capacity, self.tree.bundles
        for address, syntax in enumerate(written):
            if self._lacks_colon(syntax.statements[0]):
                self.labels.named.setdefault(
                    syntax.statements[0].mnemonic.text,
                    Label(syntax.statements[0].mnemonic, address),
                )
        bundles = tuple(map(self._bundle, range(capacity), written))
        if len(written) > capacity:
            problem = f"the program has {len(written)} bundles, and the limit is {capacity}"
            remedy = "this is the first that does not fit; loop instead of unrolling"
            self._error(written[capacity].statements[0].mnemonic, "out-of-range", problem, remedy)
        errors = (*self.tree.errors, *self.labels.errors[:MAX_ERRORS], *self.errors)
        labels = tuple(self.labels.all)
        return Listing(self.revision, self.expansion, bundles, labels, self.references, errors)

    def _error(
        self, word: Word, code: str, problem: str, remedy: str = "", fix: Fix | None = None,
        related: Sequence[Related] = (),
    ) -> None:  # fmt: skip
        if len(self.errors) < MAX_ERRORS:
            error = error_at(self.expansion, word, code, problem, remedy, fix)
            self.errors.append(error.also(*related))

    def _respell(self, word: Word, text: str | None) -> Fix | None:
        edit = edit_at(self.expansion, word.start, word.end, text) if text else None
        return fix_of(f"Replace with `{text}`", edit)

    # ---- Bundles and slots

    def _bundle(self, address: int, syntax: BundleSyntax) -> Bundle:
        self.address, self.taken = address, {}
        entries = tuple(entry for written in syntax.statements for entry in self._entries(written))
        if address + 1 == self.revision.capacity == len(self.tree.bundles):
            self._check_fillers(syntax.statements[0].mnemonic)
        operations = [entry.operation for entry in entries if entry.operation]
        return Bundle(address, syntax, entries, encode(self.revision, operations, address))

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
        remedy = "end the bundle before it with `;;`"
        if len(kinds) == 1 and any(e.instruction and e.instruction.is_nop for e in holders):
            remedy = "a written no-op takes up a slot, so remove it"
        self._conflict(mnemonic, problem, remedy, holders)

    def _conflict(self, mnemonic: Word, problem: str, remedy: str, others: list[Entry]) -> None:
        origins = (self.expansion.origin(e.statement.start, e.statement.end) for e in others)
        related = [Related(origin.span, "already in this bundle") for origin in origins]
        self._error(mnemonic, "slot-conflict", problem, remedy, related=related)

    def _may_join(self, mnemonic: Word, slot: Slot, instruction: Instruction) -> bool:
        if instruction.is_nop:
            return True
        if self.hardware and not slot.hardware:
            problem = f"the hardware has no `{slot.kind}` slot for `{mnemonic.text}`"
            self._conflict(mnemonic, problem, "remove it, or assemble for the emulator", [])
            return False
        for entry in self.taken.values():
            other = entry.instruction
            if (
                other
                and not other.is_nop
                and (slot.kind in other.barred or other.slot in instruction.barred)
            ):
                problem = f"`{instruction.mnemonic}` cannot share a bundle with `{other.mnemonic}`"
                self._conflict(mnemonic, problem, "end the bundle before it with `;;`", [entry])
                return False
        return True

    # ---- Instructions

    def _entries(self, statement: Statement | None) -> Iterator[Entry]:
        """One entry, or more where a forgotten `;` or `:` has run statements together."""
        while statement:
            entry, statement = self._entry(statement)
            if entry.slot:
                self.taken[entry.slot] = entry
            yield entry

    def _entry(self, statement: Statement) -> tuple[Entry, Statement | None]:
        mnemonic, words = statement.mnemonic, statement.operands
        choices = self.revision.lookup(mnemonic.text)
        if statement.garbled:
            return Entry(statement, choices[0] if choices else None), None
        if not choices:
            return self._unknown(statement)
        slot, instruction = self._free_slot(choices) or (None, choices[0])
        if slot is None:
            self._report_full(mnemonic, choices)
        fits = slot is not None and self._may_join(mnemonic, slot, instruction)
        count = len(instruction.operands)
        if len(words) > count and self.revision.lookup(words[count].text):
            head, rest = (
                Statement(mnemonic, words[:count]),
                Statement(words[count], words[count + 1 :]),
            )
            self._report_missing_separator(head, rest, slot)
            return Entry(head, instruction), rest
        if len(words) != count:
            problem = f"`{instruction.mnemonic}` takes {_operands(count)}, not {len(words)}"
            remedy = remedies.for_operand_count(self.revision, instruction, statement)
            self._error(mnemonic, "operand-count", problem, remedy)
            return Entry(statement, instruction, slot), None
        codes = [
            self._code(statement, *pair) for pair in zip(instruction.operands, words, strict=True)
        ]
        valid = tuple(code for code in codes if code is not None)
        operation = (
            Operation(slot, instruction, valid) if slot and fits and len(valid) == count else None
        )
        return Entry(statement, instruction, slot, operation), None

    def _report_missing_separator(
        self, head: Statement, rest: Statement, slot: Slot | None
    ) -> None:
        free = self._free_slot(self.revision.lookup(rest.mnemonic.text))
        kind = free[0].kind if free else None
        room = sum(
            s.kind == kind and s not in self.taken and s is not slot for s in self.revision.slots
        )
        separator = ";" if room else ";;"
        edit = insertion_after(self.expansion, head, separator)
        self._error(
            head.mnemonic,
            "operand-count",
            f"`{head.mnemonic.text}` takes {_operands(len(head.operands))}, and more follow",
            f"a `{separator}` is missing before `{rest.mnemonic.text}`",
            fix_of(f"Add the `{separator}`", edit),
            [Related(edit.span, f"a `{separator}` is missing here")],
        )
        # Whichever the author meant, no slot conflict may follow from our guess.
        self.taken = {}

    def _lacks_colon(self, statement: Statement) -> bool:
        """Whether a statement looks like a label run together with the instruction after it."""
        if not statement.operands or self.revision.lookup(statement.mnemonic.text):
            return False
        following = self.revision.lookup(statement.operands[0].text)
        return bool(following) and len(following[0].operands) <= len(statement.operands) - 1

    def _unknown(self, statement: Statement) -> tuple[Entry, Statement | None]:
        mnemonic = statement.mnemonic
        problem = f"unknown mnemonic {quoted(mnemonic.text)}"
        if len(self.errors) >= MAX_ERRORS:
            return Entry(statement), None
        if self._lacks_colon(statement):
            fix = fix_of("Add the `:`", insertion_after(self.expansion, mnemonic, ":"))
            self._error(mnemonic, "unknown-mnemonic", problem, "if it is a label, add a `:`", fix)
            rest = Statement(statement.operands[0], statement.operands[1:])
            return Entry(Statement(mnemonic, ())), rest
        remedy, replacement = remedies.for_mnemonic(self.revision, statement)
        self._error(
            mnemonic, "unknown-mnemonic", problem, remedy, self._respell(mnemonic, replacement)
        )
        return Entry(statement), None

    # ---- Operands

    def _code(self, statement: Statement, operand: Operand, word: Word) -> int | None:
        kind, text = operand.type, word.text.lower()
        if kind.is_target:
            return self._target(operand, word)
        if text in kind.codes:
            return kind.codes[text]
        number = parse_number(text) if kind.numbers else None
        if number is not None and number in kind.numbers:
            return operand.encode(number)
        if len(self.errors) >= MAX_ERRORS:
            return None
        if number is not None or text in kind.too_large:
            problem = f"{quoted(word.text)} is out of range"
            self._error(word, "out-of-range", problem, f"`{operand.name}` takes {kind.summary}")
            return None
        remedy, replacement = remedies.for_operand(self.revision, statement, operand, word)
        fix = self._respell(word, replacement)
        if shorter := remedies.as_increment(self.revision, statement):
            first, second = statement.operands[:2]
            remedy = f"write `{shorter} {first.text} {statement.operands[2].text}`"
            renamed = edit_at(self.expansion, *statement.mnemonic[1:], shorter)
            fix = fix_of(f"Use `{shorter}`", renamed, self._removal(first, second))
        problem = f"expected {kind.summary} for `{operand.name}`, found {quoted(word.text)}"
        self._error(word, "bad-operand", problem, remedy, fix)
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
                problem = f"{quoted(word.text)} is no number of bundles"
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
        elif len(self.errors) < MAX_ERRORS:
            remedy = self.labels.why_not_found(word.text)
            match = None if remedy else closest(word.text, self.labels.named)
            remedy = f"did you mean `{match}`?" if match else remedy or "define it as `name:`"
            problem = f"no label is called {quoted(word.text)}"
            self._error(word, "undefined-label", problem, remedy, self._respell(word, match))
        return None


def _operands(count: int) -> str:
    return {0: "no operands", 1: "1 operand"}.get(count, f"{count} operands")
