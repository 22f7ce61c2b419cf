"""`ipu_emu.run`: run a program in one call."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from ipu_emu.core import driver
from ipu_emu.core.data_checks import warn_unless_raw
from ipu_emu.core.faults import Fault, flags_after
from ipu_emu.core.findings import Finding
from ipu_emu.core.machine import Machine
from ipu_emu.core.scramble import scramble as scramble_registers
from ipu_emu.host.loading import read_program
from ipu_emu.ipu_state import IpuState
from ipu_lang.binary.program import Program
from ipu_lang.source import StrPath


@dataclass(frozen=True)
class Result:
    cycles: int
    """Those that were completed, so not the one that faulted."""
    fault: Fault | None
    state: IpuState
    findings: tuple[Finding, ...] = ()
    """Those of the run-time checks, if they were on."""
    fault_flags: frozenset[str] = frozenset()
    """The numbered faults that it met, such as `F-1`, disabled ones included."""


def run(
    program: Program | StrPath,
    mode: str | None = None,
    cr: Mapping[int, int] | None = None,
    lr: Mapping[int, int] | None = None,
    xmem: Mapping[int, Any] | None = None,
    max_cycles: int = 10**9,
    engine: str = "auto",
    xmem_meta: Mapping[int, int] | None = None,
    check: bool = False,
    tables: Mapping[int, tuple[int, int]] | None = None,
    scramble: bool = False,
    **options: object,
) -> Result:
    """Run a program, or the file of one, on a new machine. A fault is returned, not raised.

    `xmem` maps byte addresses to bytes or arrays, and `xmem_meta` maps rows to their metadata.
    `tables` maps numbers to `(first row, rows)`; a base CR then holds a table's number. With
    `scramble`, the registers that are not given start as garbage.
    Raises `ValueError` for a set-up that the program's revision cannot have.
    """
    _refuse_slips(program, {"cr": cr, "lr": lr, "xmem": xmem, "xmem_meta": xmem_meta}, options)
    if not isinstance(program, Program):
        program = read_program(program)
    machine = Machine(program.revision, mode, engine, **options)
    machine.load(program)
    if scramble:
        scramble_registers(machine, seed=0)
    machine.bind_tables(tables)
    state = IpuState.of(machine)
    for index, value in (cr or {}).items():
        machine.set_cr(int(index), value)
    for index, value in (lr or {}).items():
        machine.set_lr(int(index), value)
    for address, data in (xmem or {}).items():
        if isinstance(data, bytes | bytearray):
            warn_unless_raw(f"the data at {int(address):#x}", data)
        state.xmem.write_address(address, data)
    for row, value in (xmem_meta or {}).items():
        state.set_row_meta(int(row), value)
    if check:
        from ipu_emu.checking import check_next_run

        check_next_run(machine)
    return run_state(state, max_cycles)


def _refuse_slips(program: object, tables: Mapping[str, object], options: Collection[str]) -> None:
    if isinstance(program, str) and (";;" in program or "\n" in program):
        raise ValueError("`program` is source text, not a path; give `ipu_lang.assemble(text)`")
    if isinstance(program, bytes | bytearray):
        raise TypeError("`program` is bytes; give `ipu_lang.Program.from_binary(data)`")
    for name in ("isa", "define", "include", "case"):
        if name in options:
            raise ValueError(f"`run` takes no `{name}`; `ipu_lang.load_program` does")
    for name, table in tables.items():
        if table is not None and not isinstance(table, Mapping):
            raise TypeError(f"`{name}` must be a dict with number keys, not {type(table).__name__}")
        for key in table or ():
            if isinstance(key, str) and not key.isdecimal():
                raise ValueError(f"the keys of `{name}` are numbers, not names such as {key!r}")


def run_state(state: IpuState, max_cycles: int, default: driver.Runner = Machine.run) -> Result:
    """One run, from wherever the state's program counter is."""
    machine = state.machine
    state.xmem._check_mode()
    if machine.revision.counts_per_run:
        machine.reset_counters()
    machine.cycles = 0
    stop = driver.drive(machine, driver.cycle_budget(machine, max_cycles), default)
    if stop.reason == "interrupt":
        raise KeyboardInterrupt
    fault = machine.fault_of(stop, max_cycles)
    stats = state.stats
    if fault is None:
        stats.total_cycles = machine.cycles
    findings = tuple(machine.checker.findings if machine.checker else ())
    return Result(machine.cycles, fault, state, findings, flags_after(machine, fault, max_cycles))
