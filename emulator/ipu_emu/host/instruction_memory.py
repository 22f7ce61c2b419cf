"""Instruction memory as a list, for a host that reads or patches it cell by cell."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ipu_emu.host.lazy_machine import LazyMachine
from ipu_emu.host.loading import program_from_words
from ipu_lang.binary.program import BinaryError, Program
from ipu_lang.isa.encoding import filler_bits

INST_MEM_SIZE = 1024


class InstructionMemory(list[int | None]):
    """Each cell's word, or None if it is empty. Assigning to a cell changes the machine."""

    def __init__(self, binding: LazyMachine) -> None:
        words = binding.machine.words
        super().__init__([*words, *[None] * (INST_MEM_SIZE - len(words))])
        self._binding = binding

    def __setitem__(self, key: Any, value: Any) -> None:
        super().__setitem__(key, value)
        used = max((address for address, word in enumerate(self) if word is not None), default=-1)
        self._binding.load(program_of_cells(self[: used + 1], self._binding.isa), overlay=False)


def program_of_cells(cells: Sequence[int | None], isa: str | None) -> Program:
    """An empty cell becomes a bundle of no-ops, which also takes a cycle and does nothing."""
    if len(cells) > INST_MEM_SIZE:
        raise BinaryError(f"{len(cells)} bundles do not fit in {INST_MEM_SIZE} cells")
    revision = program_from_words([word for word in cells if word is not None], isa).revision
    words = [
        sum(filler_bits(revision, slot, address) for slot in revision.slots)
        if word is None
        else word
        for address, word in enumerate(cells)
    ]
    return Program.from_words(words, revision.name)
