"""The requests for threads, stack traces and exception details."""

from __future__ import annotations

from ipu_debug.dap.protocol import Arguments, Json
from ipu_debug.dap.session import FRAMES, DapSession
from ipu_debug.errors import DebugError


def threads(session: DapSession, _: Arguments) -> Json:
    names, listed = session.thread_list.names, sorted(session.thread_list.listed)
    return {"threads": [{"id": id, "name": names[id]} for id in listed]}


def select_thread(session: DapSession, arguments: Arguments) -> None:
    """VS Code names no frame in its requests while a thread's own row is selected."""
    session.selected = session.thread(arguments.need("threadId", int)).id


def stack_trace(session: DapSession, arguments: Arguments) -> Json:
    """The instruction, the macro calls and inclusions around it, and the Python that ran it."""
    id, positions = arguments.get("threadId", 0), session.positions
    if id in session.thread_list.names and id not in session.threads and session.threads:
        return {"stackFrames": [], "totalFrames": 0}
    thread = session.thread(id)
    debugger = thread.debugger
    frames: list[Json] = [
        {"name": level.name, "line": 0, "column": 0}
        | (positions.of_span(level.span, debugger.source_map) if level.span else {})
        for level in debugger.stack()
    ]
    if remark := debugger.site.remark:
        frames[0]["name"] += f" ({remark})"
    frames[0]["instructionPointerReference"] = hex(debugger.machine.pc)
    frames += [
        {
            "name": caller.name,
            "source": positions.of_path(caller.path),
            "line": positions.of_line(caller.line),
            "column": positions.first_column,
            "presentationHint": "normal" if caller.is_step else "subtle",
        }
        for caller in debugger.run.callers
    ]
    if test := debugger.run.test:
        frames.append({"name": test, "line": 0, "column": 0, "presentationHint": "label"})
    frames = [{"id": thread.id * FRAMES + at, **frame} for at, frame in enumerate(frames[:FRAMES])]
    first, levels = max(arguments.get("startFrame", 0), 0), max(arguments.get("levels", 0), 0)
    return {"stackFrames": frames[first:][: levels or None], "totalFrames": len(frames)}


def source(session: DapSession, arguments: Arguments) -> Json:
    reference = arguments.part("source").get("sourceReference", 0)
    return {"content": session.positions.text(reference or arguments.need("sourceReference", int))}


def source_files(session: DapSession, _: Arguments) -> Json:
    """Those of the running programs. VS Code would rewrite the paths in `loadedSources`."""
    maps = dict.fromkeys(thread.debugger.source_map for thread in session.threads.values())
    paths = filter(None, (known.path(source) for known in maps for source in known.sources))
    return {"paths": [session.positions.of_path(path)["path"] for path in paths]}


def exception_info(session: DapSession, arguments: Arguments) -> Json:
    event = session.stopped_thread(arguments.get("threadId", 0)).debugger.event
    if not event or event.reason not in ("fault", "finding", "mismatch", "break"):
        raise DebugError("the run did not stop for a fault")
    number = event.fault.number if event.fault else None
    id = f"{event.cause} {number}" if number else event.cause
    return {"exceptionId": id, "description": event.text, "breakMode": "always"}
