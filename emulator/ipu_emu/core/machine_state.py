"""`MachineState`: a core's settings, program, registers and memories, without its engines."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ipu_emu.core import counters
from ipu_emu.core.tables import Tables, checked_tables, table_storage
from ipu_emu.engines.numpy.interpreter import evaluate
from ipu_emu.engines.state import State
from ipu_lang.binary.program import Program
from ipu_lang.isa import Revision
from ipu_lang.isa.registers import Mode, Place, Storage
from ipu_lang.isa.semantics import Semantics, Setup, semantics
from ipu_lang.isa.values import Value

_WORD = 0xFFFF_FFFF


class MachineState:
    """The part of a `Machine` that can be read and set between runs."""

    def __init__(self, revision: Revision, mode: str | None = None, /, **options: object) -> None:
        self.revision = revision
        self.state = State(revision)
        self.program: Program | None = None
        """The program that was loaded last."""
        self.words: tuple[int, ...] = ()
        self.cycles = 0
        """The cycles completed so far. The host may set it."""
        self.loaded: set[tuple[int, int, bool]] = set()
        """The start, end and `scratch` of each `write`, until a checker reads them."""
        self.garbage: Mapping[str, bytes] = {}
        """What the latest `scramble` left in each storage."""
        self._pc = 0
        self._halted = False
        self._setup = Setup(revision, revision.default_mode)
        self._earlier_counts: Counter[str] = Counter()
        self.lr = self.state.lr
        self.cr = self.state.cr.toreadonly()
        self.xmem = memoryview(self.state.buffer(self.storage("xmem")))
        if mode is not None:
            self.set_mode(mode)
        self.set_options(**options)

    # ---- Settings

    @property
    def setup(self) -> Setup:
        revision = self.revision
        if revision.mode_cr is not None:
            modes, index = list(revision.modes.values()), self.cr[revision.mode_cr]
            mode = modes[index] if index < len(modes) else revision.no_mode
            if mode and mode is not self._setup.mode:
                self._setup = replace(self._setup, mode=mode)
        return self._setup

    @property
    def mode(self) -> Mode:
        return self.setup.mode

    def set_mode(self, name: str) -> None:
        self._setup = replace(self._setup, mode=self.revision.mode_named(name))
        if self.revision.mode_cr is not None:
            self.set_cr(self.revision.mode_cr, list(self.revision.modes).index(name))

    def set_options(self, **options: object) -> None:
        known, chosen = self.revision.options, dict(self._setup.options)
        for name, value in options.items():
            if name not in known:
                names = ", ".join(known) or "none"
                raise ValueError(
                    f"revision {self.revision.name} has no option {name!r}; it has {names}"
                )
            chosen[name] = known[name].check(value)
        changed = sorted((name, v) for name, v in chosen.items() if v != known[name].default)
        self._setup = replace(self._setup, options=tuple(changed))

    @property
    def tables(self) -> dict[int, tuple[int, int]] | None:
        """The first row and the row count of each bound table. With None, base CRs hold rows."""
        if not self._setup.has_tables:
            return None
        extents = self.state.array(table_storage(self._setup)).reshape(-1, 2).tolist()
        return {number: (first, count) for number, (first, count) in enumerate(extents) if count}

    def bind_tables(self, tables: Tables | None) -> None:
        """Replace the table set. Raises `ValueError`, with nothing changed."""
        checked = {} if tables is None else checked_tables(self.setup, tables)
        if tables is not None or self._setup.has_tables:
            extents = self.state.array(table_storage(self._setup)).reshape(-1, 2)
            extents[:] = [checked.get(number, (0, 0)) for number in range(len(extents))]
            self._setup = replace(self._setup, has_tables=tables is not None)

    def load(self, program: Program, *, overlay: bool = False) -> None:
        """Put a program at address 0. With `overlay`, cells past its end keep their bundles."""
        if program.revision is not self.revision:
            raise ValueError(f"a {self.revision.name} machine cannot run a {program.isa} program")
        words = program.words
        if overlay and self.revision.idles:
            words += self.words[len(words) :]
        if words != self.words:
            self._earlier_counts = self.counters if self.words else self._earlier_counts
            np.asarray(self.state.runs).fill(0)
        self.program, self.words = program, words

    # ---- State

    @property
    def pc(self) -> int:
        return self._pc

    @pc.setter
    def pc(self, address: int) -> None:
        self._pc, self._halted = int(address), False

    @property
    def halted(self) -> bool:
        return self._halted or (self.revision.idles and self._pc >= self.revision.capacity)

    def place(self, name: str) -> Place:
        if name not in self.revision.places:
            raise KeyError(f"revision {self.revision.name} has no register {name!r}")
        return self.revision.places[name]

    def storage(self, name: str) -> Storage:
        """Where the register that holds `name` is kept in the present mode."""
        return self.place(name).register.storage(self.mode)

    def view(self, name: str) -> memoryview:
        """The live bytes of a register, a part of one such as `r1` or `lr3`, or a memory."""
        covered = self.place(name).byte_range(self.mode)
        return memoryview(self.state.buffer(self.storage(name)))[covered.start : covered.stop]

    def set_lr(self, index: int, value: int) -> None:
        self.lr[_register_number("lr", index)] = int(value) & _WORD

    def set_cr(self, index: int, value: int) -> None:
        """A write to a fixed CR is dropped or is a `ValueError`, as the revision has it."""
        fixed = self.revision.fixed_crs
        if _register_number("cr", index) not in fixed:
            self.state.cr[index] = int(value) & _WORD
        elif self.revision.fixed_crs_refuse:
            raise ValueError(f"cr{index} is fixed at {fixed[index]} in {self.revision.name}")

    def read(self, address: int, size: int) -> bytes:
        return bytes(self.xmem[self._span(address, size)])

    def write(self, address: int, data: Any, *, scratch: bool = False) -> None:
        """Copy bytes or an array to XMEM. Raises `ValueError`, with nothing written."""
        refuse_objects(data)
        raw: Any = data.tobytes() if isinstance(data, memoryview) else data
        if isinstance(data, np.ndarray) and data.size:  # without a copy, as it may fill XMEM
            raw = np.ascontiguousarray(data).reshape(-1).view(np.uint8).data
        span = self._span(address, len(raw))
        self.xmem[span] = raw if isinstance(raw, bytearray | memoryview) else bytes(raw)
        self.loaded.add((address, address + len(raw), scratch))

    def _span(self, address: int, size: int) -> slice:
        if address < 0 or size < 0 or address + size > len(self.xmem):
            raise ValueError(
                f"{size} bytes at address {address:#x} are out of bounds: "
                f"XMEM ends at {len(self.xmem):#x}"
            )
        return slice(address, address + size)

    @property
    def flags(self) -> set[str]:
        """The sticky flags that are set."""
        names = self.revision.flags
        return {name for bit, name in enumerate(names) if self.view("flags")[0] >> bit & 1}

    @property
    def runs(self) -> memoryview:
        """How often the bundle at each address has run since its program was loaded."""
        return self.state.runs

    @property
    def counters(self) -> Counter[str]:
        """The revision's counters, and `idle_cycles`, since `reset_counters`."""
        totals = counters.count(self.revision, self.words, self.runs)
        totals.update(self._earlier_counts)
        return totals

    def reset_counters(self) -> None:
        self.cycles, self._earlier_counts = 0, Counter()
        np.asarray(self.state.runs).fill(0)

    def reset_registers(self) -> None:
        """Back to reset, but for the memories, the program, the mode and the options."""
        self.bind_tables(None)
        self.garbage = {}
        mode_cr = self.revision.mode_cr
        kept = {} if mode_cr is None else {mode_cr: self.cr[mode_cr]}
        self._restore_registers({})
        self.pc = 0
        for index, value in kept.items():
            self.set_cr(index, value)

    def _restore_registers(self, saved: Mapping[str, bytes]) -> None:
        for name, buffer in self.state.registers().items():
            buffer[:] = saved.get(name) or self.state.at_reset(name, len(buffer))

    # ---- Looking ahead

    def bundle(self, address: int | None = None) -> Semantics | None:
        """What the bundle at an address, by default `pc`, does. None where there is none."""
        address = self._pc if address is None else address
        return (
            semantics(self.setup, self.words[address]) if 0 <= address < len(self.words) else None
        )

    def evaluate(self, *values: Value) -> list[Any]:
        """Values of a `bundle`, as they would be if it ran now. Its checks must pass."""
        return evaluate(self.state, values)


def refuse_objects(data: object) -> None:
    """Raise `TypeError` for an array of Python objects, whose bytes are the host's pointers."""
    view = np.asarray(data) if isinstance(data, memoryview) and "O" in data.format else data
    if isinstance(view, np.ndarray | np.void) and view.dtype.hasobject:
        raise TypeError(
            "the array holds Python objects, whose bytes are pointers; "
            "convert it with astype(), for example to float32"
        )


def _register_number(bank: str, index: int) -> int:
    if not 0 <= index < 16:
        raise ValueError(f"there is no {bank}{index}: they go from {bank}0 to {bank}15")
    return index
