"""The body of a `stopped` event."""

from __future__ import annotations

from ipu_debug.breakpoints.model import AddressLocation, NamedLocation
from ipu_debug.core.events import Event
from ipu_debug.dap.protocol import Json

_REASONS = {
    "watch": "data breakpoint",
    "break": "breakpoint",
    "write": "goto",
    "fault": "exception",
    "finding": "exception",
    "mismatch": "exception",
}
_TARGET_REASONS = {NamedLocation: "function breakpoint", AddressLocation: "instruction breakpoint"}


def stopped_body(event: Event, cycle: int) -> Json:
    reason = _REASONS.get(event.reason, event.reason)
    body: Json = {"text": event.text} if event.text else {}
    if event.breakpoints:
        reason = _TARGET_REASONS.get(type(event.breakpoints[0].target), reason)
        body["hitBreakpointIds"] = [breakpoint.id for breakpoint in event.breakpoints]
    description = f"Paused at cycle {cycle}: {event.cause}"
    return body | {"reason": reason, "description": description, "allThreadsStopped": True}
