"""The requests that read, write and disassemble memory.

A reference is a byte of XMEM, `0x8000`, or of a register, `r_acc:0x0`; or, for code, a bundle.
"""

from __future__ import annotations

import base64

import numpy as np

from ipu_debug.dap.protocol import Arguments, Json
from ipu_debug.dap.session import DapSession
from ipu_debug.errors import DebugError
from ipu_debug.sources.source_map import SourceMap
from ipu_debug.state_slice import MAX_ELEMENTS, StateSlice, plain
from ipu_emu.core.machine import Machine
from ipu_lang.diagnostics import quoted
from ipu_lang.project.schema import parse_integer

_MAX_INSTRUCTIONS = 1 << 14
_NO_BUNDLE = {"address": "-1", "instruction": "", "presentationHint": "invalid"}


def read(session: DapSession, arguments: Arguments) -> Json:
    machine, count = session.thread().debugger.machine, arguments.need("count", int)
    register, start = _located(machine, arguments)
    if count < 0:
        raise DebugError("`count` cannot be negative")
    memory, count = machine.view(register), min(count, 16 * MAX_ELEMENTS)
    if start < 0:
        return {"address": str(start), "unreadableBytes": min(count, -start)}
    data = memory[start : start + count]
    lacking = {"unreadableBytes": count - len(data)} if len(data) < count else {}
    return {"address": hex(start), "data": base64.b64encode(data).decode(), **lacking}


def write(session: DapSession, arguments: Arguments) -> Json:
    debugger = session.stopped_thread().debugger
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
    if origin := source_map.origin(address):
        place = session.places.of_span(origin.span, source_map)
        return instruction | {"location": place.pop("source"), **place}
    return instruction


def reference_to(cells: StateSlice) -> str:
    start = hex(cells.span.start)
    return start if cells.register == "xmem" else f"{cells.register}:{start}"


def address_of(arguments: Arguments, key: str) -> int:
    """A reference, plus the `offset` beside it."""
    reference = arguments.need(key, str)
    address = parse_integer(reference.rpartition(":")[2][:40])
    if address is None:
        raise DebugError(f"{quoted(reference)} is not an address")
    return address + arguments.get("offset", 0)


def _located(machine: Machine, arguments: Arguments) -> tuple[str, int]:
    name = arguments.need("memoryReference", str).rpartition(":")[0] or "xmem"
    if name not in (register.name for register in machine.revision.registers):
        raise DebugError(f"there is no register {quoted(name)}")
    return name, address_of(arguments, "memoryReference")
