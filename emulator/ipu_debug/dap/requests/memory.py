"""The requests that read, write and disassemble memory.

A reference is a byte of XMEM, `0x8000`, or of a register, `r_acc:0x0`; or, for code, a bundle.
One into a tile ends with the id of its thread: `0x8000@3`.
"""

from __future__ import annotations

import base64

import numpy as np

from ipu_debug.dap.protocol import Arguments, Json
from ipu_debug.dap.session import DapSession, Thread
from ipu_debug.dap.threads import MAIN
from ipu_debug.errors import DebugError
from ipu_debug.sources.source_map import SourceMap
from ipu_debug.state_slice import MAX_ELEMENTS, StateSlice, plain
from ipu_emu.core.machine import Machine
from ipu_lang.diagnostics import quoted
from ipu_lang.project.schema import parse_integer

_MAX_INSTRUCTIONS = 1 << 14
_MAX_VIEWS = 16
_NO_BUNDLE = {"address": "-1", "instruction": "", "presentationHint": "invalid"}


def read(session: DapSession, arguments: Arguments) -> Json:
    machine, count = (
        session.thread(_thread_id(arguments)).debugger.machine,
        arguments.need("count", int),
    )
    register, start = _located(machine, arguments)
    if count < 0:
        raise DebugError("`count` cannot be negative")
    memory, count = machine.view(register), min(count, 16 * MAX_ELEMENTS)
    _note_read(session, arguments, count)
    if start < 0:
        return {"address": str(start), "unreadableBytes": min(count, -start)}
    data = memory[start : start + count]
    lacking = {"unreadableBytes": count - len(data)} if len(data) < count else {}
    return {"address": hex(start), "data": base64.b64encode(data).decode(), **lacking}


def _note_read(session: DapSession, arguments: Arguments, count: int) -> None:
    reference, start = arguments.need("memoryReference", str), arguments.get("offset", 0)
    known = session.memory_read.pop(reference, range(start, start))
    session.memory_read[reference] = range(min(known.start, start), max(known.stop, start + count))
    if len(session.memory_read) > _MAX_VIEWS:
        del session.memory_read[next(iter(session.memory_read))]


def write(session: DapSession, arguments: Arguments) -> Json:
    debugger = session.stopped_thread(_thread_id(arguments)).debugger
    register, start = _located(debugger.machine, arguments)
    text = arguments.need("data", str)
    try:
        data = base64.b64decode(text, validate=True)
    except ValueError:
        raise DebugError("`data` is not base64") from None
    if arguments.get("allowPartial", False):
        data = data[: max(len(debugger.machine.view(register)) - start, 0)]
    if data:
        cells = StateSlice.run(
            debugger.machine, register, range(start, start + len(data)), plain("uint8")
        )
        debugger.write(cells, np.frombuffer(data, np.uint8))
        session.afterwards(session.invalidate)
    return {"bytesWritten": len(data)}


def disassemble(session: DapSession, arguments: Arguments) -> Json:
    source_map = session.thread().debugger.source_map
    count = arguments.need("instructionCount", int)
    if not 0 <= count <= _MAX_INSTRUCTIONS:
        raise DebugError(f"`instructionCount` must be from 0 to {_MAX_INSTRUCTIONS}")
    first = address_of(arguments, "memoryReference") + arguments.get("instructionOffset", 0)
    return {"instructions": [_bundle(session, source_map, first + at) for at in range(count)]}


def _bundle(session: DapSession, source_map: SourceMap, address: int) -> Json:
    if not 0 <= address < len(source_map.program.words):
        return _NO_BUNDLE
    # `instructionBytes` is left out, as a word's digits would take half of the view.
    instruction = {"address": hex(address), "instruction": source_map.text(address)}
    labels = [name for name, at in source_map.labels.items() if at == address]
    if labels:
        instruction["symbol"] = labels[0]
    if origin := source_map.site(address).origin:
        place = session.positions.of_span(origin.span, source_map)
        return instruction | {"location": place.pop("source"), **place}
    return instruction


def reference_to(cells: StateSlice, thread: Thread) -> str:
    register = "" if cells.register == "xmem" else f"{cells.register}:"
    is_only = thread.id == MAIN and thread.debugger.run.tile is None
    return f"{register}{cells.span.start:#x}" + ("" if is_only else f"@{thread.id}")


def _thread_id(arguments: Arguments) -> int:
    """0 for a reference that names none."""
    reference = arguments.get("memoryReference", "")
    _, at, id = reference.partition("@")
    if at and not (id.isdecimal() and len(id) < 10):
        raise DebugError(f"{quoted(reference)} is not an address")
    return int(id or 0)


def address_of(arguments: Arguments, key: str) -> int:
    """A reference, plus the `offset` beside it."""
    reference = arguments.need(key, str)
    address = parse_integer(reference.partition("@")[0].rpartition(":")[2][:40])
    if address is None:
        raise DebugError(f"{quoted(reference)} is not an address")
    return address + arguments.get("offset", 0)


def _located(machine: Machine, arguments: Arguments) -> tuple[str, int]:
    name = arguments.need("memoryReference", str).rpartition(":")[0] or "xmem"
    if name not in (register.name for register in machine.revision.registers):
        raise DebugError(f"there is no register {quoted(name)}")
    return name, address_of(arguments, "memoryReference")
