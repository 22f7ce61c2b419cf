"""Monitors: tools that add guards and stores to each bundle, so that they run at engine speed."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, Protocol

from ipu_emu.engines.lowering import Additions, Store
from ipu_lang.isa.semantics import Setup
from ipu_lang.isa.values import Value
from ipu_lang.records import record

Instrument = Callable[[Setup, int, int], Additions]
"""From a word and its address to more work for that bundle. Compiled code is cached by it."""


class Monitor(Protocol):
    @property
    def instrument(self) -> Instrument:
        """The function that adds the monitor's work to a bundle."""

    def review(self) -> object:
        """Make the monitor's guards pass. An engine has stopped before a bundle that will run."""


class Added(NamedTuple):
    guards: tuple[Value, ...] = ()
    stores: tuple[Store, ...] = ()


@record
class Combined:
    """Several instruments as one."""

    instruments: tuple[Instrument, ...]

    def __call__(self, setup: Setup, word: int, address: int) -> Added:
        parts = [instrument(setup, word, address) for instrument in self.instruments]
        guards = tuple(guard for part in parts for guard in part.guards)
        return Added(guards, tuple(store for part in parts for store in part.stores))
