"""Lints: likely mistakes in code that assembles. Each rule is a module of `rules/`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ipu_lang.analysis import Analysis
from ipu_lang.diagnostics import Diagnostic, merged
from ipu_lang.lints import ignores
from ipu_lang.lints.context import Context
from ipu_lang.lints.error_kinds import ERROR_KINDS
from ipu_lang.lints.optimizer_warnings import NOT_OPTIMIZED
from ipu_lang.lints.port_notes import PORT_NOTE
from ipu_lang.lints.rule import Rule, Topic
from ipu_lang.lints.rules import (
    certain_fault,
    ds_as_qf,
    endless_loop,
    fixed_base,
    fixed_shape,
    float_as_integer,
    ignored_operand,
    lr_conflict,
    mask_not_loaded,
    misleading_keyword,
    missing_halt,
    missing_stage,
    reserved_keyword,
    swallowed_code,
    undefined_name,
    unloaded_input,
    unreachable_code,
    unseeded_accumulator,
    unusable_label,
    unused_result,
    wrapped_immediate,
)
from ipu_lang.lints.run_errors import RUN_ERRORS
from ipu_lang.lints.runtime_checks import RUN_TIME_CHECKS
from ipu_lang.lints.table_audit import TABLE_AUDIT
from ipu_lang.project import check_case

__all__ = ["IGNORABLE", "RULES", "TOPICS", "Rule", "Topic", "diagnose"]

_CHECKED = (
    *(lr_conflict, certain_fault),
    *(unloaded_input, unseeded_accumulator, unused_result, missing_stage, mask_not_loaded),
    *(endless_loop, unreachable_code, missing_halt, unusable_label),
    *(fixed_base, fixed_shape, wrapped_immediate, reserved_keyword),
    *(misleading_keyword, ignored_operand, float_as_integer, ds_as_qf),
)

RULES: Mapping[str, Rule] = {
    m.RULE.code: m.RULE for m in (*_CHECKED, swallowed_code, undefined_name, ignores)
}
IGNORABLE: Mapping[str, Topic] = {**RULES, **RUN_TIME_CHECKS}
TOPICS: Mapping[str, Topic] = {
    **IGNORABLE,
    **ERROR_KINDS,
    **RUN_ERRORS,
    NOT_OPTIMIZED.code: NOT_OPTIMIZED,
    TABLE_AUDIT.code: TABLE_AUDIT,
    PORT_NOTE.code: PORT_NOTE,
}
"""Every code that a diagnostic can have."""


def diagnose(analysis: Analysis) -> list[Diagnostic]:
    """The analysis's own diagnostics and those of the lints, less what the author ignores."""
    ignored = ignores.Ignores(analysis)
    found = [*analysis.diagnostics, *_of_case(analysis), *_lint(analysis, ignored)]
    found += ignored.unknown(IGNORABLE)
    return merged(d for d in found if d.code not in RULES or not ignored.covers(d))


def _lint(analysis: Analysis, ignored: ignores.Ignores) -> Iterator[Diagnostic]:
    context = Context(analysis)
    if not context.is_rendered:
        return
    swallowed = list(swallowed_code.check(context))
    yield from swallowed
    undefined = (d for d in analysis.diagnostics if d.code == undefined_name.RULE.code)
    # What the paths lack then is most likely in the text that Jinja lost.
    has_lost_text = not all(map(ignored.covers, (*swallowed, *undefined)))
    for module in _CHECKED:
        if not module.RULE.needs_flow or (context.is_whole and not has_lost_text):
            yield from module.check(context)


def _of_case(analysis: Analysis) -> list[Diagnostic]:
    """`ipu.toml` cannot judge a case by itself where the program's revision is detected."""
    case = analysis.settings.case
    return check_case(case, analysis.revision) if case and not case.kernel else []
