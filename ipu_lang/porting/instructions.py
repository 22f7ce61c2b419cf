"""Rewriting each instruction's mnemonic and operands for the new revision."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from ipu_lang.diagnostics import Diagnostic, Edit
from ipu_lang.isa.port_rules import Conversion
from ipu_lang.isa.revision import Instruction
from ipu_lang.porting.draft import Draft, Use, note
from ipu_lang.porting.functions import FunctionChooser
from ipu_lang.porting.fusion import Fused
from ipu_lang.porting.registers import ConflictError, Registers, old_name, successor_of
from ipu_lang.porting.retiming import Copy
from ipu_lang.porting.words import as_expression, in_case_of, is_literal, sole_name, translated
from ipu_lang.source import Span
from ipu_lang.source_tree.statements import Statements


@dataclass
class Rewriter:
    draft: Draft
    registers: Registers
    functions: FunctionChooser
    edits: list[Edit] = field(default_factory=list)
    notes: list[Diagnostic] = field(default_factory=list)

    def rewrite(self, fused: Sequence[Fused], copies: Sequence[Copy]) -> None:
        rules = self.draft.rules
        reshaped = list(fused)
        by_word: dict[Span, list[tuple[Use, str]]] = defaultdict(list)
        for uses in self.draft.sites.values():
            if uses[0].instruction.mnemonic in rules.replacements:
                reshaped.append(Fused(uses))
            elif uses[0].instruction.mnemonic not in rules.fused:
                for use in uses:
                    for operand, argument in use.operands():
                        if not operand.type.is_target:
                            by_word[argument.span].append((use, operand.name))
        self._rename()
        for copy in copies:
            by_word.pop(copy.uses[0].arguments[copy.operand].span)
            self._copy(copy)
        for word, operands in by_word.items():
            try:
                self._update(word, operands)
            except ConflictError:
                self._refuse(word)
        for site in reshaped:
            try:
                self._reshape(site)
            except ConflictError:
                self._refuse(site.uses[0].site)

    def _refuse(self, span: Span) -> None:
        problem = "this text stands for several operands, which now differ in form"
        self.notes.append(note(span, problem, "write each operand out, or pass it as an argument"))

    # ---- Mnemonics

    def _renamed(self, text: str) -> str:
        choices = self.draft.old.lookup(text)
        new = self.draft.rules.renames.get(choices[0].mnemonic) if choices else None
        return in_case_of(text, new) if new else text

    def _rename(self) -> None:
        """Rename mnemonics where they are written: in code, or in a string that a tag prints."""
        draft, in_strings = self.draft, set()
        labels = {a.value for u in draft.uses for o, a in u.operands() if o.type.is_target}
        for file in draft.files.values():
            words = [statement.mnemonic for statement in Statements(file.tree, draft.old)]
            for string in file.strings:
                matches = re.finditer(r"(?:^|[;:])\s*([\w.]+)", string.text)
                spans = (file.source.span(*(string.start + n for n in m.span(1))) for m in matches)
                found = [span for span in spans if span.text not in labels]
                in_strings |= {span.text for span in found}
                words += found
            self.edits += (Edit(w, new) for w in words if (new := self._renamed(w.text)) != w.text)
        for site, uses in draft.sites.items():
            values = {use.mnemonic.value or "" for use in uses}
            is_one_tag = not is_literal(site.text) and "~" not in as_expression(site.text)
            if is_literal(site.text) or (is_one_tag and values <= in_strings):
                continue
            if any(self._renamed(value) != value for value in values):
                texts = {value: self._renamed(value) for value in values}
                self.edits.append(Edit(site, translated(site.text, texts)))

    # ---- Operands

    def _update(self, word: Span, operands: Sequence[tuple[Use, str]]) -> None:
        """Rewrite an operand in place, and add the new operands that follow it."""
        first = operands[0][0]
        if not first.mnemonic.is_whole or not first.arguments[operands[0][1]].is_whole:
            # A word that prints several operands can change only at its end.
            last = [(use, name) for use, name in operands if _is_last_in(use, name, word)]
            for use, name in set(operands) - set(last):
                value = use.arguments[name].value or ""
                if self.registers.operand(value, use, [(use, name)]) != value:
                    raise ConflictError(value)
            operands = last
        text = self.registers.operand(word.text, first, operands)
        uses = [use for use, _ in operands]
        additions = {self._additions(use, name) for use, name in operands}
        if len(additions) > 1:
            raise ConflictError(word.text)
        words = [text]
        for supplied in additions.pop():
            words.append(self._supplied(supplied, uses, words[-1]))
        if words != [word.text]:
            self.edits.append(Edit(word, " ".join(words)))

    def _additions(self, use: Use, name: str) -> tuple[Conversion | str, ...]:
        if name != use.instruction.operands[-1].name:
            return ()
        added = successor_of(self.draft, use).operands[len(use.arguments) :]
        return tuple(self.draft.rules.supplied[operand.name] for operand in added)

    def _supplied(self, what: Conversion | str, uses: Sequence[Use], beside: str) -> str:
        return what if isinstance(what, str) else self.registers.constant(what, uses, beside)

    def _reshape(self, site: Fused) -> None:
        """Rewrite an instruction whose operands change places, or come from its partner."""
        use, functions = site.uses[0], self.draft.rules.functions
        if use.span is None or not all(a.is_whole for a in (use.mnemonic, *use.arguments.values())):
            raise ConflictError(use.site.text)
        instruction = successor_of(self.draft, use)
        holders = dict.fromkeys(site.words, site.partners) | dict.fromkeys(use.arguments, site.uses)
        texts = {**site.words, **{name: a.span.text for name, a in use.arguments.items()}}
        if functions and functions.operand in texts:
            name = functions.operand
            instruction, texts[name] = self.functions.choose(
                instruction, texts[name], holders[name], holders[name][0].site
            )
        words: list[str] = []
        for operand in instruction.operands:
            name = old_name(self.draft, operand)
            if name not in texts:
                supplied = self.draft.rules.supplied[operand.name]
                words.append(self._supplied(supplied, site.uses, words[-1] if words else ""))
            elif functions and name == functions.operand:
                words.append(texts[name])
            else:
                operands = [(holder, name) for holder in holders[name]]
                words.append(self.registers.operand(texts[name], use, operands))
        self._write(site.uses, instruction, words)

    def _write(self, uses: Sequence[Use], instruction: Instruction, words: Sequence[str]) -> None:
        use = uses[0]
        assert use.span
        if instruction.mnemonic != use.instruction.mnemonic:
            model = use.mnemonic.value or use.site.text
            self.edits.append(Edit(use.site, in_case_of(model, instruction.mnemonic)))
        for (name, argument), word in zip(use.arguments.items(), words, strict=False):
            if word != argument.span.text:
                if any(other.arguments[name].span != argument.span for other in uses):
                    raise ConflictError(word)
                self.edits.append(Edit(argument.span, word))
        added = "".join(f" {word}" for word in words[len(use.arguments) :])
        self.edits.append(Edit(use.span.source.span(use.span.end), added))

    # ---- Copies

    def _copy(self, copy: Copy) -> None:
        use = copy.uses[0]
        argument, file = use.arguments[copy.operand], self.draft.file(use.site)
        value = argument.value or argument.span.text
        word = in_case_of(value if argument.value else "", copy.register.name)
        if len(copy.register.parts) > 1:
            parts = zip(
                copy.register.parts, self.draft.old.operand_places[value.lower()].parts, strict=True
            )
            pairs = [(target.name, source.name) for target, source in parts]
        else:
            if alias := file.alias_in(argument.span.text, argument.span.start):
                name = self.registers.alias(in_case_of(alias, f"old_{alias}"), word, use, alias)
                word = argument.span.text.replace(alias, name)
            pairs = [(word, argument.span.text)]
        mnemonic = in_case_of(use.mnemonic.value or "", self.draft.rules.copy)
        gap = file.gap_before(use.site)
        text = "".join(f"{mnemonic} {target} {source};{gap}" for target, source in pairs)
        self.edits += [Edit(file.source.span(use.site.start), text), Edit(argument.span, word)]
        name = sole_name(argument.span.text) or argument.span.text
        problem = f"`{use.instruction.mnemonic}` now reads the new value of `{name}`"
        remedy = f"it reads a copy of the old value in {copy.register.name}, which costs no cycle"
        self.notes.append(note(argument.span, problem, remedy, "warning"))


def _is_last_in(use: Use, name: str, word: Span) -> bool:
    return name == [n for n, argument in use.arguments.items() if argument.span == word][-1]
