"""Deriving a revision's table from its parent's."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from ipu_lang.isa.operands import Operand, OperandType
from ipu_lang.isa.revision import Behaviour, Retired, Revision
from ipu_lang.records import record

Moved = tuple[int, int] | tuple[int, int, OperandType]
"""An operand's new bits, and its new type if that changes too."""


def derive(
    parent: Revision, name: str, doc: str, renames: Mapping[str, str] | None = None, **changes: Any
) -> Derivation:
    """Start a table that has no instructions yet, and the parent's other fields but for `changes`.

    `renames` gives the new mnemonics. Their old ones are retired, as are the parent's.
    """
    renames = renames or {}
    renamed = {old: Retired(new) for old, new in renames.items()}
    changes["retired"] = {**parent.retired, **renamed, **changes.get("retired", {})}
    revision = replace(parent, name=name, doc=doc, instructions=[], **changes)
    return Derivation(parent, revision, renames)


@record
class Derivation:
    """A table that is being written. Its methods take the parent's mnemonics."""

    parent: Revision
    revision: Revision
    renames: Mapping[str, str]

    def revised(self, mnemonic: str, *fields: Moved) -> Callable[[Behaviour], Behaviour]:
        """Inherit an instruction, with its operands in new fields and a new behaviour.

        A behaviour without a docstring keeps the parent's documentation.
        """
        old = self.parent[mnemonic]
        operands = [operand.at(*field) for operand, field in zip(old.operands, fields, strict=True)]
        name = self.renames.get(mnemonic, mnemonic)

        def define(behaviour: Behaviour) -> Behaviour:
            doc = inspect.getdoc(behaviour) or old.doc
            entry = self.revision.instruction(name, old.slot, old.opcode, *operands, doc=doc)
            return entry(behaviour)

        return define

    def keep(self, mnemonic: str, *fields: Moved) -> None:
        """Inherit an instruction and its behaviour, with its operands in new fields."""
        behaviour = self.parent[mnemonic].behaviour
        assert behaviour is not None
        self.revised(mnemonic, *fields)(behaviour)

    def keep_others(self) -> None:
        """Inherit, unchanged, each instruction that is neither defined yet nor dropped."""
        defined = set(self.revision.mnemonics)
        for old in self.parent.instructions:
            name = self.renames.get(old.mnemonic, old.mnemonic)
            if name not in defined and name not in self.revision.retired:
                self.revision.add(replace(old, mnemonic=name))

    def operand(self, mnemonic: str, name: str) -> Operand:
        return next(operand for operand in self.parent[mnemonic].operands if operand.name == name)
