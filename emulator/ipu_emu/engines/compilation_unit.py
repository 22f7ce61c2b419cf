"""A program, its mode and its hooks: the cache key for compiled code."""

from __future__ import annotations

from dataclasses import dataclass

from ipu_emu.engines.lowering import Hooks, LoweredBundle, lower_bundle
from ipu_lang.isa.semantics import Setup


@dataclass(frozen=True)
class CompilationUnit:
    setup: Setup
    words: tuple[int, ...]
    hooks: Hooks

    def step(self, address: int) -> LoweredBundle:
        return lower_bundle(self.setup, self.words[address], address, self.hooks)
