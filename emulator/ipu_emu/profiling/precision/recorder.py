"""Recording of the accuracy of each store of a case's NX8 runs."""

from __future__ import annotations

import weakref
from collections import defaultdict
from collections.abc import Hashable
from typing import TypeVar

import numpy as np

from ipu_emu.cases import regions, tensor_layout
from ipu_emu.core.driver import Driver, Layer, Runner
from ipu_emu.core.machine import Machine
from ipu_emu.core.quantization import format_of, quantize
from ipu_emu.core.stops import Stop
from ipu_emu.engines.numpy.ops import Array
from ipu_emu.profiling.precision.instrument import LOG_PLACES, LOG_ROWS, LOGGED, copies, instrument
from ipu_emu.profiling.precision.loss import Loss
from ipu_lang.isa.values import F32, LANES
from ipu_lang.project import Case, Region, RowFormat

StoreLosses = dict[tuple[int, RowFormat], Loss]
"""By the bundle's address and its format, in the order in which they first ran."""

_Key = TypeVar("_Key", bound=Hashable)


class PrecisionRecorder:
    def __init__(self, case: Case) -> None:
        self.inputs: dict[str, Loss] = {}
        """What the case's arrays lost when they were encoded."""
        self.stores: dict[tuple[int, ...], StoreLosses] = defaultdict(dict)
        """By the words of the program."""
        self.driver = Driver(Layer.OBSERVE, self._drive)
        self._regions = list(case.load)
        self._copies = weakref.WeakKeyDictionary[Machine, Fp32Copy]()

    def _drive(self, machine: Machine, max_cycles: int, run_next: Runner) -> Stop:
        if not machine.mode.scaled:
            return run_next(machine, max_cycles)
        if machine not in self._copies:
            self._copies[machine] = Fp32Copy(machine)
        copy = self._copies[machine]
        copy.begin_run(self.stores[machine.words])
        while self._regions:
            self._load(machine, copy, self._regions.pop(0))
        machine.monitors.append(copy)
        try:
            return run_next(machine, max_cycles)
        finally:
            machine.monitors.remove(copy)
            copy.end_run()

    def _load(self, machine: Machine, copy: Fp32Copy, region: Region) -> None:
        """Give the fp32 run what the golden is computed from: a kernel's input as XMEM holds it."""
        data = regions.data_of(machine, region)
        region = regions.described(machine, region, data)
        first, end = region.address // LANES, region.address + regions.size_of(region)
        copy.xmem[first : -(-end // LANES)] = np.nan
        form = region.format
        if not form or not form.is_nx8 or region.scratch:
            return
        for part, span in regions.parts(region):
            rows = tensor_layout.pack(data.reshape(-1)[span], part.layout)
            numbers = part.address // LANES + np.arange(len(rows))
            add_loss(
                self.inputs, region.name, Loss.of(form, numbers, quantize(rows, form), rows, rows)
            )
            if not region.held:
                copy.xmem[numbers] = rows


class Fp32Copy:
    """A monitor that keeps the fp32 copy of one machine's data, and reads its log of stores."""

    instrument = staticmethod(instrument)

    def __init__(self, machine: Machine) -> None:
        self._machine: Machine = weakref.proxy(machine)
        self.xmem = machine.state.array(copies(machine.setup)[machine.storage("xmem")]).reshape(
            -1, LANES
        )
        self.xmem.fill(np.nan)
        self._losses: StoreLosses = {}
        self._left = self._encoded_rows()

    def begin_run(self, losses: StoreLosses) -> None:
        """Drop the copies of the registers, and of the rows that the host has changed."""
        self._losses = losses
        state = self._machine.state
        self.xmem[(self._encoded_rows() != self._left).any(axis=1)] = np.nan
        for storage, copy in copies(self._machine.setup).items():
            if storage.name != "xmem":
                state.array(copy)[:] = state.array(storage) if storage.kind is F32 else np.nan

    def end_run(self) -> None:
        self.review()
        self._left = self._encoded_rows()

    def review(self) -> None:
        """Empty the log."""
        state = self._machine.state
        count = state.array(LOGGED)
        addresses, rows, qfs = state.array(LOG_PLACES).reshape(-1, 3)[: count[0]].T
        values = state.array(LOG_ROWS).reshape(-1, 3, LANES)[: count[0]]
        # No instruction writes a CR, so a bundle has one format throughout a run.
        for address, qf in dict(zip(addresses.tolist(), qfs.tolist(), strict=True)).items():
            own, form = addresses == address, format_of(qf)
            loss = Loss.of(form, rows[own], *values[own].swapaxes(0, 1))
            add_loss(self._losses, (address, form), loss)
        count[0] = 0

    def _encoded_rows(self) -> Array:
        machine = self._machine
        codes = np.frombuffer(machine.xmem[: self.xmem.size], np.uint16).reshape(len(self.xmem), -1)
        return np.column_stack([codes, machine.state.array(machine.storage("xmem_meta"))])


def add_loss(losses: dict[_Key, Loss], key: _Key, loss: Loss) -> None:
    losses[key] = losses[key] + loss if key in losses else loss
