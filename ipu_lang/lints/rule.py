"""`Rule`: a lint's code, severity and documentation."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from dataclasses import KW_ONLY

from ipu_lang.diagnostics import Diagnostic, Fix, Related, Severity
from ipu_lang.isa.semantics import CautionKind
from ipu_lang.lints.context import Context
from ipu_lang.records import record
from ipu_lang.templates import Origin


@record
class Topic:
    """The documentation of one code of diagnostic. Text is Markdown."""

    code: str
    severity: Severity
    _: KW_ONLY
    what: str
    """One sentence."""
    why: str
    example: str = ""
    """A program that gets this diagnostic and no other, if a program alone can."""
    remedy: str
    corrected: str = ""
    """The example, put right."""

    @property
    def doc(self) -> str:
        parts = (self.why, _fenced(self.example), self.remedy, _fenced(self.corrected))
        return "\n\n".join([self.what, *(textwrap.dedent(part).strip() for part in parts if part)])


@record
class Rule(Topic):
    """A lint: what it finds still assembles, and it can be switched off."""

    needs_flow: bool = True
    """Whether it stays silent while an error elsewhere may have distorted the flow."""

    def at(
        self, origin: Origin, problem: str, remedy: str, *related: Related, fix: Fix | None = None
    ) -> Diagnostic:
        places = (*related, *origin.related)
        return Diagnostic(self.code, problem, origin.span, remedy, self.severity, places, fix)

    def from_cautions(
        self, context: Context, kind: CautionKind, remedy: str
    ) -> Iterator[Diagnostic]:
        """For a rule whose findings the revision's table words itself."""
        for bundle, caution in context.cautions(kind):
            yield self.at(context.instruction(bundle, caution.slot), caution.message, remedy)


def _fenced(program: str) -> str:
    return program and f"```jinja\n{textwrap.dedent(program).strip()}\n```"
