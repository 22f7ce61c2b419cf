"""The commit trace for hardware verification: what each cycle ran and wrote."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any, BinaryIO, Self

from ipu_emu.commit import (
    ArithmeticEvent,
    CommitRecord,
    FaultId,
    FaultInfo,
    Json,
    RegWrite,
    SlotOp,
    XmemMetaWrite,
    XmemWrite,
)
from ipu_emu.core.faults import Fault
from ipu_emu.core.machine import Machine
from ipu_emu.core.stops import Stop
from ipu_lang.isa.encoding import Operation
from ipu_lang.isa.semantics import Semantics, Write
from ipu_lang.isa.values import LANES
from ipu_lang.source import StrPath, decode

EMULATOR_VERSION = version("ipu-tools")

_INTEGER_KEYS = ("cycle", "pc_before", "pc_after", "pc", "index", "value", "offset", "address")

_Written = RegWrite | XmemWrite | XmemMetaWrite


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
    is_tracing = write(_line(header_of(machine)))
    stop, end = machine.run(0), machine.cycles + max_cycles
    while stop.reason == "limit" and machine.cycles < end:
        if not is_tracing:
            return machine.run(end - machine.cycles)
        stop, record = traced_step(machine)
        if record:
            is_tracing = write(_line(record.to_json()))
    fault = machine.fault_of(stop, max_cycles)
    if fault and fault.number:
        write(_line(fault_record(fault).to_json()))
    return stop


# ---- Files


class TraceWriter:
    """A trace file. The header is written at once."""

    def __init__(self, path: StrPath, header: Mapping[str, Any]) -> None:
        first = _line(dict(header))
        self._file = Path(path).open("wb")  # noqa: SIM115 - `close` closes it
        self._file.write(first)
        self._file.flush()

    def write(self, record: CommitRecord) -> None:
        self._file.write(_line(record.to_json()))

    def write_all(self, records: Iterable[CommitRecord]) -> None:
        for record in records:
            self.write(record)

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def read_trace(path: StrPath) -> tuple[Json, list[CommitRecord]]:
    """Return the header and the records. Raises `ValueError`, which names the line."""
    header: Json | None = None
    records = []
    for number, line in enumerate(decode(Path(path).read_bytes()).splitlines(), start=1):
        try:
            if not line.strip():
                continue
            if header is None:
                header = _checked_header(json.loads(line))
            else:
                records.append(CommitRecord.from_json(json.loads(line, object_hook=_with_integers)))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            cause = f"it has no key {error}" if isinstance(error, KeyError) else error
            what = "header" if header is None else "record"
            raise ValueError(f"{path}:{number}: this is not a trace {what}: {cause}") from None
    if header is None:
        raise ValueError(f"{path}: the trace is empty")
    return header, records


def _checked_header(doc: Any) -> Json:
    if not isinstance(doc, dict) or "cycle" in doc:
        raise ValueError("it must be an object with `schema_version`")
    return doc


def _with_integers(doc: Json) -> Json:
    """A bench that prints its numbers as text would otherwise differ in every record."""
    for key in _INTEGER_KEYS:
        if type(doc.get(key, 0)) is not int:
            raise ValueError(f"`{key}` must be an integer, not {json.dumps(doc[key])}")
    return doc


def _line(doc: Json) -> bytes:
    return json.dumps(doc, separators=(",", ":")).encode() + b"\n"


# ---- Records


def header_of(machine: Machine) -> Json:
    revision = machine.revision
    if revision.trace_header is None:
        raise ValueError(f"revision {revision.name} defines no commit trace")
    binary = machine.program.binary if machine.program else b""
    return {
        **revision.trace_header,
        "format": machine.mode.name,
        "program_digest": hashlib.sha256(binary).hexdigest(),
        "emulator_version": EMULATOR_VERSION,
    }


def traced_step(machine: Machine) -> tuple[Stop, CommitRecord | None]:
    """Run one bundle, and return its record if it was completed."""
    cycle, pc, bundle = machine.cycles, machine.pc, machine.bundle()
    if bundle is None or machine.fault():
        return machine.step(), None
    # Where a bundle writes is known before it runs, and what it leaves there after.
    written = list(_written(machine, bundle))
    raised = zip(bundle.raised, machine.evaluate(*bundle.raised.values()), strict=True)
    stop = machine.step()
    if machine.cycles == cycle:
        return stop, None
    writes = [_entry(machine, write, elements) for write, elements in _merged(written)]
    return stop, CommitRecord(
        cycle,
        pc,
        machine.pc,
        slots=tuple(_slot(o) for o in bundle.operations if o.slot.kind != "break"),
        reg_writes=tuple(write for write in writes if isinstance(write, RegWrite)),
        xmem_writes=tuple(write for write in writes if isinstance(write, XmemWrite)),
        outcome="halt" if machine.halted else "retired",
        arith_events=tuple(sorted(ArithmeticEvent(flag) for flag, happened in raised if happened)),
        xmem_meta_writes=tuple(write for write in writes if isinstance(write, XmemMetaWrite)),
    )


def fault_record(fault: Fault) -> CommitRecord:
    """The last record of a run that met a numbered fault."""
    assert fault.number
    info = FaultInfo(FaultId.from_label(fault.number), fault.pc)
    return CommitRecord(fault.cycle, fault.pc, fault.pc, outcome="fault", fault=info)


def _slot(operation: Operation) -> SlotOp:
    slot, instruction = operation.slot, operation.instruction
    fields = {o.name: code for o, code in zip(instruction.operands, operation.codes, strict=True)}
    return SlotOp(slot.kind, instruction.mnemonic, fields, not slot.hardware)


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


def _entry(machine: Machine, write: Write, elements: range) -> _Written:
    """A write with its final value."""
    storage, start = write.storage, elements.start
    values = machine.state.array(storage)[start : elements.stop]
    offset = start * storage.kind.size
    if storage.name == "xmem":
        return XmemWrite(offset, values.tobytes())
    if storage.name == "xmem_meta":
        return XmemMetaWrite(start * LANES, int(values[0]))
    if write.place.is_scalar:
        return RegWrite(storage.name, start, int(values[0]))
    return RegWrite(storage.name, offset=offset, data=values.tobytes())
