"""Mistakes that assemble. Each rule is one file, with its check, its messages and its page."""

from __future__ import annotations

from collections.abc import Mapping

from ipu_lang.analysis import Analysis
from ipu_lang.diagnostics import Diagnostic, merged
from ipu_lang.lints.rule import Context, Rule

__all__ = ["RULES", "Rule", "diagnose"]

RULES: Mapping[str, Rule] = {}


def diagnose(analysis: Analysis) -> list[Diagnostic]:
    """The analysis's own diagnostics and those of the lints, less what the author ignores."""
    context = Context(analysis)
    found = [d for rule in RULES.values() if rule.check for d in rule.check(context)]
    return merged([*analysis.diagnostics, *found])
