"""`Finding`: a problem that the run-time checks report."""

from __future__ import annotations

from dataclasses import field
from typing import TYPE_CHECKING

from ipu_lang.diagnostics import Diagnostic, Related
from ipu_lang.records import record
from ipu_lang.source import NOWHERE

if TYPE_CHECKING:
    from ipu_lang.templates import Origin


@record
class Finding:
    """A store that is probably wrong. It has been made all the same."""

    code: str
    pc: int
    cycle: int
    problem: str
    remedy: str
    origin: Origin | None = field(default=None, compare=False, repr=False)
    cause: Related | None = field(default=None, compare=False, repr=False)
    """The load that brought the lane, or the store that made the result."""
    via: Related | None = field(default=None, compare=False, repr=False)
    """The first store of an undefined lane that went through XMEM on its way here."""

    @property
    def message(self) -> str:
        line = f"{self.origin.span}, " if self.origin else ""
        return f"{self.problem} ({line}PC {self.pc}, cycle {self.cycle})"

    @property
    def diagnostic(self) -> Diagnostic:
        if not self.origin:
            return Diagnostic(self.code, self.message, NOWHERE, self.remedy)
        related = (*filter(None, [self.cause, self.via]), *self.origin.related)
        problem = f"{self.problem} (cycle {self.cycle})"
        return Diagnostic(self.code, problem, self.origin.span, self.remedy, related=related)
