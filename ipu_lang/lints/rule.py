"""What a rule is, and what it is given to look at."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from ipu_lang.analysis import Analysis
from ipu_lang.diagnostics import Diagnostic, Fix, Related, Severity
from ipu_lang.flow import Flow
from ipu_lang.flow.constants import Constants
from ipu_lang.flow.steps import Step
from ipu_lang.isa.cycle import Caution, Semantics, Setup, semantics
from ipu_lang.isa.revision import Slot
from ipu_lang.listing import Bundle
from ipu_lang.templates import Origin

Scope = Literal["text", "bundle", "program"]
"""What must be free of errors for a rule to be sure: nothing, the bundle, or all of the program."""


@dataclass(frozen=True)
class Topic:
    """The documentation of one code of diagnostic. Text is Markdown."""

    code: str
    severity: Severity
    what: str
    """One sentence."""
    why: str
    example: str
    """A program that gets this diagnostic and no other."""
    remedy: str
    corrected: str
    """The example, put right."""

    @property
    def doc(self) -> str:
        parts = (self.why, _fenced(self.example), self.remedy, _fenced(self.corrected))
        return "\n\n".join([self.what, *(textwrap.dedent(part).strip() for part in parts)])


@dataclass(frozen=True)
class Rule(Topic):
    """A lint: what it finds still assembles, and it can be switched off."""

    check: Callable[[Context], Iterable[Diagnostic]] | None
    """None for one that is found on the way, by the front end or among the ignores."""
    scope: Scope = "program"

    def at(
        self,
        origin: Origin,
        problem: str,
        remedy: str,
        *related: Related,
        fix: Fix | None = None,
        severity: Severity | None = None,
    ) -> Diagnostic:
        places = (*related, *origin.related)
        return Diagnostic(
            self.code, problem, origin.span, remedy, severity or self.severity, places, fix
        )


class Context:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis, self.listing = analysis, analysis.listing
        self.revision, self.pipeline = analysis.revision, analysis.revision.pipeline
        self.flow = Flow.of(self.listing)

    @cached_property
    def bundles(self) -> list[tuple[Bundle, Step]]:
        """Those in which every instruction assembled."""
        pairs = zip(self.listing.bundles, self.flow.steps, strict=True)
        return [(bundle, step) for bundle, step in pairs if bundle.is_complete]

    @cached_property
    def is_whole(self) -> bool:
        """Whether the flow is that of the program as its author meant it."""
        errors = (d for d in self.analysis.diagnostics if d.severity == "error")
        return (
            len(self.bundles) == len(self.listing.bundles)
            # The parser repairs these without losing anything, unless it drops a label.
            and all(error.code == "syntax" and error.fix for error in errors)
            and all(self._runs(bundle, step) for bundle, step in self.bundles)
        )

    def known_at(self, address: int) -> Constants:
        """What is known of the registers whenever a bundle starts."""
        nothing = self.flow.at_entry
        return self.flow.constants.get(address, nothing) if self.is_whole else nothing

    # ---- Modes

    @cached_property
    def setups(self) -> list[Setup]:
        """One for each mode in which the program may run: all, unless its case names one."""
        case, modes = self.analysis.settings.case, self.revision.modes
        named = modes.get(case.mode or "") if case else None
        return [Setup(self.revision, mode) for mode in ([named] if named else modes.values())]

    def meanings(self, bundle: Bundle) -> Iterator[Semantics]:
        """What a bundle does under each of `setups`, worked out only as far as it is asked."""
        return (semantics(setup, bundle.word) for setup in self.setups)

    def cautions(self, topic: str) -> Iterator[tuple[Bundle, Caution]]:
        """What the revision's table has to say on a topic, where it is known to apply."""
        for bundle, step in self.bundles:
            for caution in step.meaning.cautions:
                if caution.topic == topic and self.known_at(bundle.address).value(caution.when):
                    yield bundle, caution

    # ---- Places in the source

    def instruction(self, bundle: Bundle, slot: Slot) -> Origin:
        return self.listing.origin((bundle.entry_in(slot) or bundle.entries[0]).statement)

    def mnemonic(self, bundle: Bundle, slot: Slot) -> str:
        """For a message: quoted, and as the author wrote it."""
        return f"`{(bundle.entry_in(slot) or bundle.entries[0]).statement.mnemonic.text}`"

    def whole_bundle(self, bundle: Bundle) -> Origin:
        first, last = (self.listing.origin(bundle.syntax.statements[i]) for i in (0, -1))
        span, end = first.span, last.span
        if first.frame is not last.frame or span.source is not end.source or end.end < span.end:
            return first
        return Origin(span.source.span(span.start, end.end), first.frame, literal=False)

    @staticmethod
    def _runs(bundle: Bundle, step: Step) -> bool:
        """False if an instruction has no behaviour, for an operand that is reserved."""
        running = {operation.slot for operation in step.meaning.operations}
        written = (entry for entry in bundle.entries if entry.instruction)
        return all(e.slot in running or (e.instruction and e.instruction.is_nop) for e in written)


def _fenced(program: str) -> str:
    return f"```ipu\n{textwrap.dedent(program).strip()}\n```"
