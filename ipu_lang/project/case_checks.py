"""Checking a case's settings against a revision."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ipu_lang.diagnostics import Diagnostic, did_you_mean, quoted
from ipu_lang.isa import REVISIONS, Revision
from ipu_lang.project.case import Case
from ipu_lang.project.formulas import evaluated
from ipu_lang.project.schema import Invalid, chosen
from ipu_lang.project.toml_file import KeyPath
from ipu_lang.source import NOWHERE


def check_case(case: Case, revision: Revision) -> list[Diagnostic]:
    """Why a case cannot run on a revision. A setting from no file has a span with no path."""
    case, problems = evaluated(case, revision)
    found = [*case.obstacles, *problems]
    for key, problem, remedy in _conflicts(case, revision):
        span = case.places[key].value if key in case.places else case.span
        found.append(Diagnostic("config", problem, span or NOWHERE, remedy))
    return found


def _conflicts(case: Case, revision: Revision) -> Iterator[tuple[KeyPath, str, str]]:
    where = f"in revision {revision.name}"
    if case.mode is not None:
        try:
            chosen(case.mode, revision.modes)
        except Invalid as error:
            yield ("mode",), f"there is no mode {quoted(case.mode)} {where}", error.remedy
    for name, value in case.options.items():
        if name not in revision.options:
            known = f"it has {', '.join(revision.options) or 'none'}"
            remedy = did_you_mean(name, revision.options) or known
            yield ("options", name), f"there is no option {quoted(name)} {where}", remedy
            continue
        try:
            revision.options[name].check(value)
        except ValueError as error:
            yield ("options", name), str(error), ""
    if case.xmem_meta and "xmem_meta" not in revision.places:
        yield ("xmem_meta", min(case.xmem_meta)), f"rows have no metadata {where}", ""
    if case.tables and revision.tables is None:
        yield ("tables", min(case.tables)), f"XMEM has no tables {where}", ""
    mode = revision.modes.get(case.mode or revision.default_mode.name)
    for region in (*case.load, *case.expect):
        if mode and region.format and region.format.is_nx8 and not mode.scaled:
            problem = (
                f"{quoted(region.name)} has an NX8 format, but the mode is `{mode.name}` {where}"
            )
            scaled = (
                f"set the mode to `{m.name}`, or " for m in revision.modes.values() if m.scaled
            )
            yield ("mode",), problem, f'{next(scaled, "")}use `format = "fp32"` or a `dtype`'
    for index, fixed in revision.fixed_crs.items():
        if case.cr.get(index, fixed) != fixed:
            problem = f"cr{index} is fixed at {fixed} {where} and cannot be {case.cr[index]}"
            yield ("cr", index), problem, "use another CR"


def check_for_revision(case: Case, isa: str | None) -> list[Diagnostic]:
    """The case's conflicts with a revision. With none named, those that no revision is free of."""
    settings = replace(case, obstacles=())
    attempts = {}
    for revision in [REVISIONS[isa]] if isa else REVISIONS.values():
        attempts[revision] = check_case(settings, revision)
        if not attempts[revision]:
            return []
    return attempts[min(attempts, key=lambda r: (not _has_its_formats(r, case), len(attempts[r])))]


def _has_its_formats(revision: Revision, case: Case) -> bool:
    needs_nx8 = any(region.format and region.format.is_nx8 for region in (*case.load, *case.expect))
    has_nx8 = any(mode.scaled for mode in revision.modes.values())
    return case.mode in (None, *revision.modes) and (has_nx8 or not needs_nx8)
