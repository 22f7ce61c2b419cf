"""The adapter's process: from each request to the function that answers it."""

from __future__ import annotations

import threading
import traceback
from collections.abc import Callable, Mapping
from functools import partial
from typing import BinaryIO, NoReturn

from ipu_debug.dap import wire
from ipu_debug.dap.console import Console, take_streams
from ipu_debug.dap.host import Host
from ipu_debug.dap.requests import breakpoints, frames, lifecycle, memory, moves, variables
from ipu_debug.dap.session import Session
from ipu_debug.dap.wire import Arguments, Client, Json, Request
from ipu_debug.errors import MISTAKES, DebugError, message_of
from ipu_lang.diagnostics import quoted

HANDLERS: Mapping[str, Callable[[Session, Arguments], Json | None]] = {
    "initialize": lifecycle.initialize,
    "launch": lifecycle.launch,
    "configurationDone": lifecycle.configuration_done,
    "restart": lifecycle.restart,
    "terminate": lifecycle.terminate,
    "disconnect": lifecycle.disconnect,
    "setBreakpoints": breakpoints.set_lines,
    "breakpointLocations": breakpoints.locations,
    "setFunctionBreakpoints": breakpoints.set_functions,
    "setInstructionBreakpoints": breakpoints.set_instructions,
    "setExceptionBreakpoints": breakpoints.set_exceptions,
    "dataBreakpointInfo": breakpoints.data_info,
    "setDataBreakpoints": breakpoints.set_data,
    "continue": moves.resume,
    "pause": moves.pause,
    "next": moves.step_over,
    "stepIn": moves.step_in,
    "stepOut": moves.step_out,
    "stepBack": moves.step_back,
    "reverseContinue": moves.reverse,
    "ipu/goToWrite": moves.go_to_write,
    "ipu/goToCycle": moves.go_to_cycle,
    "ipu/goToMismatch": moves.go_to_mismatch,
    "threads": frames.threads,
    "stackTrace": frames.stack_trace,
    "source": frames.source,
    "exceptionInfo": frames.exception_info,
    "scopes": variables.scopes,
    "variables": variables.variables,
    "evaluate": variables.evaluate,
    "setVariable": variables.set_variable,
    "setExpression": variables.set_expression,
    "completions": variables.completions,
    "ipu/lanes": variables.lanes,
    "readMemory": memory.read,
    "writeMemory": memory.write,
    "disassemble": memory.disassemble,
}


def serve() -> NoReturn:
    """Serve one client on stdin and stdout, and end the process. Call it on the main thread."""
    incoming, outgoing = take_streams()
    client, host = Client(outgoing), Host(may_leave_group=not incoming.isatty())
    session = Session(client, Console(client), host)
    threading.Thread(target=session.serve, name="ipu-session", daemon=True).start()
    threading.Thread(target=_listen, args=(incoming, session), name="ipu-dap", daemon=True).start()
    host.serve()


def _listen(incoming: BinaryIO, session: Session) -> None:
    try:
        for request in wire.requests(incoming):
            session.post(partial(_answer, session, request))
    finally:
        session.post(session.leave)


def _answer(session: Session, request: Request) -> None:
    client = session.client
    try:
        if request.problem or request.command not in HANDLERS:
            raise DebugError(request.problem or f"there is no request {quoted(request.command)}")
        client.respond(request, HANDLERS[request.command](session, request.arguments))
    except MISTAKES as error:
        client.refuse(request, message_of(error))
    except Exception as error:
        client.print(traceback.format_exc(), "stderr")
        client.refuse(request, f"internal error: {type(error).__name__}: {error}")
