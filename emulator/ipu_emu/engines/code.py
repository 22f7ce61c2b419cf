"""All that decides what an engine does with a state."""

from __future__ import annotations

from dataclasses import dataclass

from ipu_emu.engines.step import Hooks, Step, step_for
from ipu_lang.isa.cycle import Setup


@dataclass(frozen=True)
class Code:
    setup: Setup
    words: tuple[int, ...]
    hooks: Hooks

    def step(self, address: int) -> Step:
        return step_for(self.setup, self.words[address], address, self.hooks)
