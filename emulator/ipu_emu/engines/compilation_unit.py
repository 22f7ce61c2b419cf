"""A program, its mode and its hooks: the cache key for compiled code."""

from __future__ import annotations

from functools import cached_property

from ipu_emu.engines.lowering import Hooks, LoweredBundle, lower_bundle
from ipu_lang.isa import REVISIONS
from ipu_lang.isa.semantics import Setup
from ipu_lang.records import record


@record
class CompilationUnit:
    setup: Setup
    words: tuple[int, ...]
    hooks: Hooks

    def step(self, address: int) -> LoweredBundle:
        return lower_bundle(self.setup, self.words[address], address, self.hooks)

    @cached_property
    def identity(self) -> str | None:
        """Text that means the same in every process, unless a tool or a caller has added code."""
        setup, hooks = self.setup, self.hooks
        revision, mode = setup.revision, setup.mode
        is_ours = REVISIONS.get(revision.name) is revision and revision.modes.get(mode.name) is mode
        if not is_ours or hooks.conditions or hooks.instrument:
            return None
        return repr((revision.name, mode.name, setup.options, setup.has_tables, hooks, self.words))
