"""The commit trace for hardware verification: what each cycle ran and wrote."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from importlib.metadata import version
from typing import Any, BinaryIO

from ipu_emu.core.faults import Fault
from ipu_emu.core.machine import Machine
from ipu_emu.core.stops import Stop
from ipu_lang.isa.encoding import Operation
from ipu_lang.isa.semantics import Semantics, Write
from ipu_lang.isa.values import LANES

Record = dict[str, Any]

_EMULATOR_ONLY = {"tag": "emulator"}


def run_traced(file: BinaryIO, machine: Machine, max_cycles: int) -> Stop:
    """Run, writing JSON Lines: a header, then a record for each cycle.

    With its `file` bound, this is a `Runner`. Raises `ValueError` if the revision has no trace.
    """

    def write(line: bytes) -> bool:
        file.write(line)
        return True

    return trace_to(write, machine, max_cycles)


def trace_to(write: Callable[[bytes], bool], machine: Machine, max_cycles: int) -> Stop:
    """Run, passing each line to `write`. Once that returns false, finish the run untraced."""

    def emit(record: Record) -> bool:
        return write(json.dumps(record, separators=(",", ":")).encode() + b"\n")

    is_tracing = emit(_header(machine))
    stop, end = machine.run(0), machine.cycles + max_cycles
    while stop.reason == "limit" and machine.cycles < end:
        if not is_tracing:
            return machine.run(end - machine.cycles)
        stop, record = _cycle(machine)
        if record:
            is_tracing = emit(record)
    fault = machine.fault_of(stop, max_cycles)
    if fault and fault.number:
        emit(_fault_record(fault))
    return stop


def _header(machine: Machine) -> Record:
    revision = machine.revision
    if revision.trace_header is None:
        raise ValueError(f"revision {revision.name} defines no commit trace")
    assert machine.program
    return {
        **revision.trace_header,
        "format": machine.mode.name,
        "program_digest": hashlib.sha256(machine.program.binary).hexdigest(),
        "emulator_version": version("ipu-tools"),
    }


def _cycle(machine: Machine) -> tuple[Stop, Record | None]:
    """Where a bundle writes is known before it runs, and what it leaves there after."""
    cycle, pc, bundle = machine.cycles, machine.pc, machine.bundle()
    if bundle is None or machine.fault():
        return machine.step(), None
    written = list(_written(machine, bundle))
    raised = zip(bundle.raised, machine.evaluate(*bundle.raised.values()), strict=True)
    stop = machine.step()
    if machine.cycles == cycle:
        return stop, None
    record = _record(cycle, pc, machine.pc, "halt" if machine.halted else "retired")
    record["slots"] = [_slot(o) for o in bundle.operations if o.slot.kind != "break"]
    record["arith_events"] = sorted(flag for flag, happened in raised if happened)
    for write, elements in _merged(written):
        key, entry = _entry(machine, write, elements)
        record.setdefault(key, []).append(entry)
    return stop, record


def _record(cycle: int, pc_before: int, pc_after: int, outcome: str) -> Record:
    return {
        "cycle": cycle,
        "pc_before": pc_before,
        "pc_after": pc_after,
        "slots": [],
        "reg_writes": [],
        "xmem_writes": [],
        "outcome": outcome,
        "fault": None,
        "arith_events": [],
    }


def _fault_record(fault: Fault) -> Record:
    record = _record(fault.cycle, fault.pc, fault.pc, "fault")
    return record | {"fault": {"id": fault.number, "pc": fault.pc}}


def _slot(operation: Operation) -> Record:
    slot, instruction = operation.slot, operation.instruction
    fields = {o.name: code for o, code in zip(instruction.operands, operation.codes, strict=True)}
    entry = {"slot": slot.kind, "mnemonic": instruction.mnemonic, "fields": fields}
    return entry if slot.hardware else entry | _EMULATOR_ONLY


def _written(machine: Machine, bundle: Semantics) -> Iterator[tuple[Write, range]]:
    """The writes that will happen, each with the elements that the trace lists for it."""
    writes = [write for write in bundle.writes if write.storage.name != "flags"]
    values = machine.evaluate(*(value for write in writes for value in (write.when, write.start)))
    for write, happens, start in zip(writes, values[::2], values[1::2], strict=True):
        if happens:
            end = write.storage.count if write.listed_to_end else start + write.count
            yield write, range(start, end)


def _merged(written: Iterable[tuple[Write, range]]) -> list[tuple[Write, range]]:
    """In order of name and place, with touching ranges as one. Scalar registers stay apart."""
    merged: list[tuple[Write, range]] = []
    for write, elements in sorted(written, key=lambda pair: (pair[0].storage.name, pair[1].start)):
        if merged and not write.place.is_scalar:
            last, before = merged[-1]
            if last.storage == write.storage and elements.start <= before.stop:
                merged[-1] = last, range(before.start, max(before.stop, elements.stop))
                continue
        merged.append((write, elements))
    return merged


def _entry(machine: Machine, write: Write, elements: range) -> tuple[str, Record]:
    """A write with its final value, and the key of the list that it belongs in."""
    storage, register, start = write.storage, write.place.register, elements.start
    values = machine.state.array(storage)[start : elements.stop]
    offset, data = start * storage.kind.size, values.tobytes().hex()
    if storage.name == "xmem":
        return "xmem_writes", {"address": offset, "data": data}
    if storage.name == "xmem_meta":
        return "xmem_meta_writes", {"address": start * LANES, "value": int(values[0])}
    if write.place.is_scalar:
        return "reg_writes", {"register": storage.name, "index": start, "value": int(values[0])}
    entry = {"register": storage.name, "offset": offset, "data": data}
    return "reg_writes", entry if storage.name == register.name else entry | _EMULATOR_ONLY
