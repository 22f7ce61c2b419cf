"""`PortRules`: how the programs of one revision become those of another, as data.

The rules hold only what the two tables cannot tell. Operands are matched by name, and changes of
timing are found by comparing the tables' `Semantics`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import field
from importlib import import_module
from importlib.util import find_spec

from ipu_lang.isa.revision import Instruction, Retired
from ipu_lang.records import record


class InexactError(ValueError):
    """No new value always does what an old one did."""

    def __init__(self, reason: str, nearest: Sequence[int]) -> None:
        super().__init__(reason)
        self.nearest = nearest


@record(eq=False)
class Conversion:
    """A role of a CR whose value is encoded differently in the new revision."""

    name: str
    """A short name, which also ends the name of a new alias."""
    meaning: str
    words: Callable[[int, str], Sequence[int]]
    """From the old value and the new mode, each new value that does the job, the best first.

    Raises `InexactError` if there is none.
    """
    is_half: bool = True
    ignored_in: frozenset[str] = frozenset()
    """The new modes that do not read it."""


@record
class Fusion:
    """Two instructions, which pass a row through a register, that become one."""

    producer: str
    consumer: str
    successor: str


@record
class Functions:
    """How the keywords of a fused instruction's operand carry over."""

    operand: str
    exact: str
    """The instruction that computes each as before, though not in every mode."""
    differences: Mapping[str, str]
    """How the successor's own version differs, by keyword."""
    negligible: frozenset[str]
    """Those for which `exact` is used only if a case shows the difference."""
    generic: str
    """The keyword, and the machine option, that stand for a function that the successor lacks."""


@record
class ModeChange:
    successor: str
    note: str
    """What happens to the data of a case."""
    needs_decision: bool = False


@record
class PortRules:
    old: str
    new: str
    renames: Mapping[str, str]
    """Mnemonics whose operands stay as they are."""
    halt: str
    copy: str
    """The new instruction that takes an LR to write and an LR to read."""
    replacements: Mapping[str, str] = field(default_factory=dict)
    """Instructions whose job another does, with operands from `supplied`."""
    fusion: Fusion | None = None
    functions: Functions | None = None
    operand_names: Mapping[str, str] = field(default_factory=dict)
    """The old name of each new operand that has another."""
    conversions: Mapping[tuple[str, str], Conversion] = field(default_factory=dict)
    """By the kind of slot and the operand's name, in the old revision."""
    supplied: Mapping[str, Conversion | str] = field(default_factory=dict)
    """For a new operand that the old instruction lacks: a constant for a CR, or a keyword."""
    modes: Mapping[str, ModeChange] = field(default_factory=dict)
    """The modes whose numbers change. All others keep their names and their results."""
    dropped_options: Mapping[str, str] = field(default_factory=dict)
    """Machine options that are gone, each with what to decide if it was on."""
    store_note: str = ""
    """Why a stored row may differ although every instruction was ported."""

    @property
    def fused(self) -> tuple[str, ...]:
        """The mnemonics of the producer and the consumer, if two instructions become one."""
        return (self.fusion.producer, self.fusion.consumer) if self.fusion else ()

    def successor(self, instruction: Instruction) -> str:
        mnemonic = instruction.mnemonic
        if self.fusion and mnemonic in self.fused:
            return self.fusion.successor
        return self.renames.get(mnemonic) or self.replacements.get(mnemonic, mnemonic)

    def new_mode(self, mode: str) -> str:
        return self.modes[mode].successor if mode in self.modes else mode

    def retired(self, note: str) -> dict[str, Retired]:
        """The mnemonics that are gone and not merely renamed, each with `note`."""
        fused = {self.fusion.consumer: self.fusion.successor} if self.fusion else {}
        return {old: Retired(new, note) for old, new in {**self.replacements, **fused}.items()}


def rules_between(old: str, new: str) -> PortRules | None:
    """Find the rules for a pair of revisions, which lie beside the tables."""
    name = "ipu_lang.isa.revisions." + f"port_{old}_to_{new}".replace(".", "_")
    rules: PortRules | None = import_module(name).RULES if find_spec(name) else None
    return rules
