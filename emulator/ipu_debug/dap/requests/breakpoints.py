"""The requests that set breakpoints."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from ipu_debug.breakpoints.model import (
    CATCHABLE,
    AddressLocation,
    DataLocation,
    LineLocation,
    NamedLocation,
    Target,
    watched,
)
from ipu_debug.dap.protocol import Arguments, Json
from ipu_debug.dap.requests.memory import address_of
from ipu_debug.dap.requests.variables import member
from ipu_debug.dap.session import DapSession
from ipu_debug.errors import DebugError
from ipu_debug.sources.source_map import SourceMap
from ipu_debug.values.names import NameResolver
from ipu_lang.diagnostics import quoted


def set_lines(session: DapSession, arguments: Arguments) -> Json:
    key, path = session.positions.source(arguments.part("source"))
    wanted = arguments.parts("breakpoints")
    if "breakpoints" not in arguments:
        wanted = [Arguments({"line": line}) for line in arguments.items("lines", int)]
    if path:
        session.breakpoint_sync.paths[key] = path
    if path and wanted:
        _prefer_source(session, key, path)

    def line(breakpoint: Arguments) -> LineLocation:
        return LineLocation(key, max(session.positions.line(breakpoint.need("line", int)), 1))

    return _replace(session, key, wanted, line)


def _prefer_source(session: DapSession, key: str, path: Path) -> None:
    """Two files may give the same bytes, and the one with breakpoints is what the user means."""
    sync = session.breakpoint_sync
    for debugger in (thread.debugger for thread in session.threads.values()):
        is_shown = debugger.source_map.lines(key)
        if not is_shown and (found := sync.finder.through(path, debugger.run)):
            debugger.use(found)
            sync.met(found, session.positions)


def locations(session: DapSession, arguments: Arguments) -> Json:
    key, path = session.positions.source(arguments.part("source"))
    if path:
        session.breakpoint_sync.paths[key] = path
    first = arguments.need("line", int)
    wanted = range(first, arguments.get("endLine", first) + 1)
    programs = session.breakpoint_sync.programs_with(key)
    lines = {session.positions.of_line(line) for program in programs for line in program.lines(key)}
    return {"breakpoints": [{"line": line} for line in sorted(lines) if line in wanted]}


def set_functions(session: DapSession, arguments: Arguments) -> Json:
    def entry(breakpoint: Arguments) -> NamedLocation:
        return NamedLocation(breakpoint.need("name", str).strip().removesuffix(":"))

    wanted = arguments.parts("breakpoints")
    return _replace(session, NamedLocation, wanted, entry)


def set_instructions(session: DapSession, arguments: Arguments) -> Json:
    def address(breakpoint: Arguments) -> AddressLocation:
        return AddressLocation(address_of(breakpoint, "instructionReference"))

    wanted = arguments.parts("breakpoints")
    return _replace(session, AddressLocation, wanted, address)


def set_exceptions(session: DapSession, arguments: Arguments) -> Json:
    filters = arguments.items("filters", str)
    filters += [option.need("filterId", str) for option in arguments.parts("filterOptions")]
    session.breakpoint_sync.catch(frozenset(CATCHABLE).intersection(filters))
    return {"breakpoints": [{"verified": name in CATCHABLE} for name in filters]}


def data_info(session: DapSession, arguments: Arguments) -> Json:
    """The id holds the bytes, so that it means the same at every stop and in every run."""
    text, size = arguments.need("name", str), arguments.get("bytes", 0)
    reference = arguments.get("variablesReference", 0)
    try:
        if reference:
            item, names = member(session, reference, text)
            text = item.expression or text
        else:
            names = _names(session, arguments)
        if arguments.get("asAddress", False) or (size and text.strip()[:1].isdigit()):
            start = names.number(text)
            text = f"u8({start:#x}, {size or 1})"
        data = watched(text, names.state(text))
    except DebugError as error:
        return {"dataId": None, "description": str(error)}
    id = json.dumps([text, data.register, [[span.start, span.stop] for span in data.spans]])
    return {"dataId": id, "description": text, "accessTypes": ["write"], "canPersist": False}


def set_data(session: DapSession, arguments: Arguments) -> Json:
    wanted, data = arguments.parts("breakpoints"), partial(_data, session)
    return _replace(session, DataLocation, wanted, data)


def _replace(
    session: DapSession,
    group: object,
    wanted: Sequence[Arguments],
    target_of: Callable[[Arguments], Target],
) -> Json:
    statuses = session.breakpoint_sync.replace(group, wanted, target_of, session.positions)
    return {"breakpoints": statuses}


def _data(session: DapSession, breakpoint: Arguments) -> DataLocation:
    id = breakpoint.need("dataId", str)
    if breakpoint.get("accessType", "write") != "write":
        raise DebugError("only writes can be watched")
    if not id.startswith("["):
        return watched(id, _names(session, Arguments({})).state(id))
    try:
        text, register, spans = json.loads(id)
        ranges = tuple(range(start, stop) for start, stop in spans)
        if not all(0 <= span.start < span.stop < 1 << 32 for span in ranges):
            raise ValueError(spans)
    except (ValueError, TypeError, RecursionError):
        raise DebugError(f"{quoted(id)} did not come from `dataBreakpointInfo`") from None
    return DataLocation(str(text), str(register), ranges)


def _names(session: DapSession, arguments: Arguments) -> NameResolver:
    run = session.launch and session.launch.preview
    if run and not session.threads:
        source_map = SourceMap(run.program)
        return NameResolver(run, source_map, source_map.site(0))
    return session.frame(arguments)[1]
