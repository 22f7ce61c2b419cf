"""Finding the instructions whose QF is not the format that their rows were encoded in."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from ipu_emu.core.driver import Driver, Layer, Runner
from ipu_emu.core.machine import Machine
from ipu_emu.core.monitors import Added
from ipu_emu.core.quantization import format_of
from ipu_emu.core.scaled_rows import format_operand, is_metadata, metadata_reads
from ipu_emu.core.source_locations import origin_of, stores_at
from ipu_emu.core.stops import Stop
from ipu_emu.engines.lowering import Store
from ipu_lang.isa.registers import Storage, contents
from ipu_lang.isa.revision import Slot
from ipu_lang.isa.rewriting import substitute
from ipu_lang.isa.semantics import Setup, semantics
from ipu_lang.isa.values import U8, const
from ipu_lang.project import RowFormat
from ipu_lang.source import Span

# A row's source travels with its metadata. It is 0 if unknown, or names an input or a store.
_FIRST_STORE = 1024
_SOURCES = 2048


class EncodedRows(NamedTuple):
    """An NX8 array of a case."""

    name: str
    rows: slice
    format: RowFormat


class FormatUse(NamedTuple):
    """An instruction's QF."""

    address: int
    span: Span | None
    register: str
    format: RowFormat


class Conflict(NamedTuple):
    use: FormatUse
    rows: EncodedRows | FormatUse
    """The case's array, or the store that made the rows."""
    is_store: bool = False


class FormatConflicts:
    """A monitor for the runs of one case."""

    def __init__(self, inputs: Sequence[EncodedRows], outputs: Sequence[EncodedRows]) -> None:
        self.found: list[Conflict] = []
        self.driver = Driver(Layer.OBSERVE, self._drive)
        self._inputs, self._outputs = inputs[: _FIRST_STORE - 1], outputs
        self._started = False

    @staticmethod
    @lru_cache(maxsize=4096)
    def instrument(setup: Setup, word: int, address: int) -> Added:
        bundle, sources = semantics(setup, word), _sources(setup)
        moved = {contents(meta): contents(source) for meta, source in sources.items()}
        stores = []
        for write in (write for write in bundle.writes if write.storage in sources):
            is_store = write.place.register.memory
            source = const(_FIRST_STORE + address) if is_store else substitute(write.value, moved)
            stores.append(Store(sources[write.storage], write.start, source))
        for operation in bundle.operations:
            for meta in metadata_reads(bundle, operation.slot):
                pair = substitute(meta, moved) + address * _SOURCES
                stores.append(Store(_decoded(setup), pair, const(1)))
        return Added(stores=tuple(stores))

    def review(self) -> None:
        """It has no guards."""

    def _drive(self, machine: Machine, max_cycles: int, run_next: Runner) -> Stop:
        if not machine.mode.scaled:
            return run_next(machine, max_cycles)
        sources = _sources(machine.setup)
        if not self._started:
            self._started = True
            for number, array in enumerate(self._inputs, 1):
                machine.state.array(sources[machine.storage("xmem_meta")])[array.rows] = number
        machine.monitors.append(self)
        try:
            stop = run_next(machine, max_cycles)
        finally:
            machine.monitors.remove(self)
        conflicts = (c for c in self._pairs(machine) if c.use.format != c.rows.format)
        self.found += conflicts
        machine.state.array(_decoded(machine.setup)).fill(0)
        for source in map(machine.state.array, sources.values()):
            source[source >= _FIRST_STORE] = 0  # the next program has other bundles there
        return stop

    def _pairs(self, machine: Machine) -> Iterator[Conflict]:
        def store(source: int) -> FormatUse:
            address = source - _FIRST_STORE
            return _use(machine, address, stores_at(machine, address)[0].slot)

        for pair in np.flatnonzero(machine.state.array(_decoded(machine.setup))).tolist():
            address, source = divmod(pair, _SOURCES)
            bundle = semantics(machine.setup, machine.words[address])
            slot = next(o.slot for o in bundle.operations if metadata_reads(bundle, o.slot))
            if source:
                rows = store(source) if source >= _FIRST_STORE else self._inputs[source - 1]
                yield Conflict(_use(machine, address, slot), rows)
        in_xmem = machine.state.array(_sources(machine.setup)[machine.storage("xmem_meta")])
        for array in self._outputs:
            for source in np.unique(in_xmem[array.rows]).tolist():
                if source >= _FIRST_STORE:
                    yield Conflict(store(source), array, is_store=True)


def _use(machine: Machine, address: int, slot: Slot) -> FormatUse:
    """No instruction writes a CR, so a QF is the same after the run as during it."""
    qf = format_operand(machine.setup, semantics(machine.setup, machine.words[address]), slot)
    assert qf
    origin = origin_of(machine, address, slot)
    form = format_of(machine.evaluate(qf.word)[0])
    return FormatUse(address, origin.span if origin else None, qf.register, form)


@cache
def _sources(setup: Setup) -> dict[Storage, Storage]:
    held = (r.storage(setup.mode) for r in setup.revision.registers if is_metadata(r.name))
    return {meta: Storage(f"hook:source:{meta.name}", meta.kind, meta.count) for meta in held}


def _decoded(setup: Setup) -> Storage:
    """A byte for each bundle and source, which is 1 once the one has decoded the other."""
    return Storage("hook:decoded", U8, setup.revision.capacity * _SOURCES)
