"""Choosing the instruction and the keyword that compute each activation function."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ipu_lang.diagnostics import Diagnostic
from ipu_lang.isa.revision import Instruction
from ipu_lang.porting.draft import Draft, Use, note
from ipu_lang.porting.words import is_literal, translated
from ipu_lang.source import Span


@dataclass
class FunctionChooser:
    draft: Draft
    on_hardware: Collection[Path | None]
    """The programs with a case whose mode refuses the exact instruction."""
    is_strict: bool
    """Whether even a negligible difference calls for the exact instruction."""
    generic: dict[Path | None, str] = field(default_factory=dict)
    """The function that each program's cases must name in a machine option."""
    notes: list[Diagnostic] = field(default_factory=list)

    def choose(
        self, usual: Instruction, word: str, uses: Sequence[Use], site: Span
    ) -> tuple[Instruction, str]:
        """Return the instruction for a word that prints the function of `uses`, and the word."""
        rules = self.draft.rules.functions
        assert rules
        known = next(o.type.codes for o in usual.operands if o.name == rules.operand)
        printed = {use.arguments[rules.operand].value or "" for use in uses}
        possible = {value.lower() for value in printed}
        tolerated = frozenset() if self.is_strict else rules.negligible
        if not any(use.program in self.on_hardware for use in uses):
            is_open = "" in printed or (not is_literal(word) and self._is_defined(possible, uses))
            inexact = {f for f in possible if f not in known or f in rules.differences} - tolerated
            if inexact or is_open:
                name = min(inexact - {""}, default="")
                problem = f"`{rules.exact}` keeps the results, but only the emulator has it"
                remedy = f"`{usual.mnemonic}` has {f'no `{name}`' if name else 'fewer functions'}"
                if name in rules.differences:
                    remedy = f"`{usual.mnemonic} {name}` {rules.differences[name]}"
                self.notes.append(note(site, problem, remedy, "warning"))
                return self.draft.new[rules.exact], word
        for name in sorted(possible & rules.differences.keys()):
            self.notes.append(note(site, f"`{name}` now {rules.differences[name]}", "", "warning"))
        missing = {value for value in printed if value and value.lower() not in known}
        for use in uses:
            name = (use.arguments[rules.operand].value or "").lower()
            if name and name not in known and self.generic.setdefault(use.program, name) != name:
                problem = (
                    f"`{usual.mnemonic}` has neither `{name}` nor `{self.generic[use.program]}`, "
                    f"and `{rules.generic}` can stand for only one"
                )
                self.notes.append(note(site, problem, "compute the other in another kernel"))
        texts = {value: rules.generic if value in missing else value for value in printed}
        return usual, translated(word, texts) if missing else word

    def _is_defined(self, values: Collection[str], uses: Sequence[Use]) -> bool:
        """Check whether a function may come from a define, and so be any at all."""
        renderings = {use.rendering for use in uses if use.rendering}
        variables = (v for r in renderings for v in r.analysis.settings.variables.values())
        return any(str(value).lower() in values for value in variables)
