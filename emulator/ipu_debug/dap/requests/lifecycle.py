"""The requests that start, restart and end a session."""

from __future__ import annotations

from functools import partial

from ipu_debug.breakpoints.model import CATCHABLE, CAUGHT_BY_DEFAULT
from ipu_debug.core.events import STEPPED
from ipu_debug.dap.launch import launch_from
from ipu_debug.dap.positions import ClientPositions
from ipu_debug.dap.protocol import Arguments, Json
from ipu_debug.dap.session import DapSession
from ipu_debug.errors import MISTAKES, DebugError, message_of

_SUPPORTS = (
    *("ConfigurationDoneRequest", "RestartRequest", "TerminateRequest", "StepBack"),
    *("ConditionalBreakpoints", "HitConditionalBreakpoints", "LogPoints", "FunctionBreakpoints"),
    *("InstructionBreakpoints", "DataBreakpoints", "DataBreakpointBytes"),
    *("BreakpointLocationsRequest", "ExceptionInfoRequest", "SteppingGranularity"),
    *("EvaluateForHovers", "ClipboardContext", "CompletionsRequest", "ValueFormattingOptions"),
    *("SetVariable", "SetExpression", "ReadMemoryRequest", "WriteMemoryRequest"),
    *("DisassembleRequest", "StepInTargetsRequest"),
)


def initialize(session: DapSession, arguments: Arguments) -> Json:
    session.positions, session.capabilities = ClientPositions(arguments), arguments
    session.afterwards(partial(session.client.event, "initialized"))
    filters = [
        {"filter": name, "label": label, "default": name in CAUGHT_BY_DEFAULT}
        for name, label in CATCHABLE.items()
    ]
    return {f"supports{name}": True for name in _SUPPORTS} | {"exceptionBreakpointFilters": filters}


def launch(session: DapSession, arguments: Arguments) -> None:
    if session.launch:
        raise DebugError("a program has been launched already; use `restart`")
    _launch(session, arguments)


def restart(session: DapSession, arguments: Arguments) -> None:
    """From the files as they are now."""
    if not session.attributes:
        raise DebugError("no program has been launched")
    attributes = arguments.part("arguments") if "arguments" in arguments else session.attributes
    try:
        _launch(session, attributes)
    except MISTAKES as error:
        # After an error response to this request, VS Code answers no debug command.
        if session.capabilities.entries.get("clientID") != "vscode":
            raise
        message = f"Cannot restart, so the previous run goes on: {message_of(error)}"
        session.client.print(message, "stderr")
        session.client.event("ipu/restartFailed", message=message)
        if thread := session.stopped:
            event = thread.debugger.event or STEPPED
            session.afterwards(partial(session.announce, thread, event))


def _launch(session: DapSession, attributes: Arguments) -> None:
    prepared = launch_from(attributes.entries)
    for warning in prepared.warnings:
        session.client.print(warning)
    session.attributes = attributes
    session.afterwards(partial(session.relaunch, prepared))


def configuration_done(session: DapSession, _: Arguments) -> None:
    session.afterwards(session.configured)


def terminate(session: DapSession, _: Arguments) -> None:
    session.afterwards(session.terminate)


def disconnect(session: DapSession, _: Arguments) -> None:
    session.afterwards(session.leave)
