"""The events with which a step or a continue can end."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeVar

if TYPE_CHECKING:
    from ipu_debug.breakpoints.model import Breakpoint
    from ipu_debug.sources.sites import Site
    from ipu_emu.checking import Finding
    from ipu_emu.core.faults import Fault

_T = TypeVar("_T")
Work = Generator[None, None, _T]
"""Yields after each slice. If it is dropped there, the run is at some moment of its history."""

Reason = Literal[
    "entry",
    "step",
    "pause",
    "breakpoint",
    "watch",
    "break",
    "write",
    "fault",
    "finding",
    "mismatch",
    "halt",
]


@dataclass(frozen=True)
class Event:
    """Why a move ended."""

    reason: Reason
    text: str = ""
    breakpoints: tuple[Breakpoint, ...] = ()
    fault: Fault | None = None
    finding: Finding | None = None
    """The first that the run-time checks made in this bundle. The text has them all."""
    site: Site | None = None
    """The instruction that it is about, if that is known where the event is made."""

    @property
    def cause(self) -> str:
        """In a word: the reason, or the kind of fault or finding."""
        if self.fault:
            return self.fault.kind
        return self.finding.code if self.finding else self.reason


STEPPED = Event("step")
AT_START = Event("entry", "This is the start of the run.")


def finish(work: Work[_T]) -> _T:
    """Do all of it at once."""
    while True:
        try:
            next(work)
        except StopIteration as end:
            result: _T = end.value
            return result
