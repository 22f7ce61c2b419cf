"""The adapter's process, which dispatches each request to its handler."""

from __future__ import annotations

import threading
import traceback
from collections.abc import Callable, Mapping
from functools import partial
from typing import BinaryIO, NoReturn

from ipu_debug.dap import protocol
from ipu_debug.dap.main_thread import MainThread
from ipu_debug.dap.output_capture import OutputCapture, take_streams
from ipu_debug.dap.protocol import Arguments, Client, Json, Request
from ipu_debug.dap.requests import breakpoints, execution, frames, lifecycle, memory, variables
from ipu_debug.dap.session import DapSession
from ipu_debug.errors import MISTAKES, DebugError, message_of
from ipu_lang.diagnostics import quoted

HANDLERS: Mapping[str, Callable[[DapSession, Arguments], Json | None]] = {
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
    "continue": execution.resume,
    "pause": execution.pause,
    "next": execution.step_over,
    "stepIn": execution.step_in,
    "stepInTargets": execution.step_in_targets,
    "stepOut": execution.step_out,
    "stepBack": execution.step_back,
    "reverseContinue": execution.reverse,
    "ipu/goToWrite": execution.go_to_write,
    "ipu/goToCycle": execution.go_to_cycle,
    "ipu/goToMismatch": execution.go_to_mismatch,
    "threads": frames.threads,
    "stackTrace": frames.stack_trace,
    "ipu/selectThread": frames.select_thread,
    "source": frames.source,
    "ipu/sourceFiles": frames.source_files,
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
    client, host = Client(outgoing), MainThread(may_leave_group=not incoming.isatty())
    session = DapSession(client, OutputCapture(client), host)
    threading.Thread(target=session.serve, name="ipu-session", daemon=True).start()
    threading.Thread(target=_listen, args=(incoming, session), name="ipu-dap", daemon=True).start()
    host.serve()


def _listen(incoming: BinaryIO, session: DapSession) -> None:
    try:
        for request in protocol.requests(incoming):
            session.post(partial(_answer, session, request))
    finally:
        session.post(session.leave)


def _answer(session: DapSession, request: Request) -> None:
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
