"""A library kernel's cases: listing them, overriding one, and binding one to its template."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from ipu_lang.diagnostics import Diagnostic, did_you_mean, errors, quoted
from ipu_lang.paths import is_file, same_file
from ipu_lang.project.case import Case
from ipu_lang.project.headers.parsing import Bindings, Header
from ipu_lang.project.kernel.stage_calls import written_stage
from ipu_lang.project.kernel.to_case import case_of
from ipu_lang.project.kernel.variables import instantiate
from ipu_lang.project.kernel_toml.definition import Kernel, load_kernel
from ipu_lang.project.kernel_toml.variants import Selection, selections
from ipu_lang.project.region_keys import replaced_region
from ipu_lang.project.toml_file import Reader, TomlEntry
from ipu_lang.source import Source

_PLACEMENT = ("at", "address", "row")


def kernel_seen_by(source: Source, path: Path, read: Reader) -> Kernel | None:
    """The kernel in a file's folder, unless the file declares names of its own."""
    kernel = load_kernel(path.parent, read)
    if same_file(path, kernel.program):
        return kernel
    if is_file(kernel.program) and Header.find(source, "ipu:(?:params|vertex)"):
        return None
    return replace(kernel, program=path)


def kernel_cases(kernel: Kernel, read: Reader, problems: list[Diagnostic]) -> list[Case]:
    problems += kernel.document.diagnostics
    if errors(kernel.document.diagnostics):
        return []
    return [case_of(instantiate(selection)) for selection in selections(kernel, read, problems)]


def overridden(case: Case, settings: Mapping[str, Any], at: TomlEntry) -> Case:
    """The case worked out again. Problems go to the document of `at`."""
    assert case.kernel
    instance = instantiate(_reselected(case, case.kernel, settings, at))
    changed = case_of(instance)
    in_settings = (found for found in changed.obstacles if found.span.source == at.document.source)
    at.document.diagnostics += [*instance.at.document.diagnostics, *in_settings]
    return changed


def extended(kernel: Kernel, case: Case, read: Reader) -> Case:
    """A case of `ipu.toml`, laid over one of the kernel's. Its mistakes are its `obstacles`."""
    assert case.written
    settings, at = case.written
    if broken := errors(kernel.document.diagnostics):
        return replace(case, obstacles=tuple(broken))
    problems: list[Diagnostic] = []
    known = {selection.name: selection for selection in selections(kernel, read, problems)}
    own_name = case.name if case.name in known else case.name.partition("[")[0]
    name = settings.get("extends", own_name if own_name in known else next(iter(known), ""))
    if name not in known:
        remedy = did_you_mean(name, known) or f"it has {', '.join(islice(known, 12)) or 'none'}"
        unknown = (at / "extends").diagnostic(f"the kernel has no case {quoted(name)}", remedy)
        return replace(case, obstacles=tuple(errors(problems)) or (unknown,))
    base = case_of(instantiate(known[name]))
    selection = _reselected(base, known[name], settings, at)
    return case_of(instantiate(replace(selection, name=case.name, span=at.key)))


def _reselected(
    case: Case, old: Selection, settings: Mapping[str, Any], at: TomlEntry
) -> Selection:
    """Sort overrides into those that a kernel's case follows from, and those laid over it."""
    rest = dict(settings)
    define = {**old.define, **rest.pop("params", {}), **rest.pop("define", {})}
    if "format" in rest:
        define["format"] = rest.pop("format").name
    elif rest.get("mode", case.mode) != case.mode:
        formats = [f.name for f in old.kernel.tables["kernel"]["formats"] if f.mode == rest["mode"]]
        define["format"] = formats[0] if formats else rest["mode"]
    given = dict(old.given)
    for key, regions in (("load", case.load), ("expect", case.expect + case.unjudged)):
        names = {n for role, n, _ in old.kernel.tensors() if (role == "outputs") == (key != "load")}
        others = []
        for entry in rest.get(key, ()):
            region = replaced_region(regions, entry)
            name = region.name if region else entry.get("name")
            if name in names:
                given[key, name] = {k: v for k, v in entry.items() if k not in _PLACEMENT}
            else:
                others.append(entry)
        rest[key] = tuple(others)
    overrides = (*old.overrides, (rest, at))
    return replace(old, define=define, given=given, overrides=overrides, provided=None)


def bind_kernel(
    kernel: Kernel, case: Case | None, define: Mapping[str, object], read: Reader
) -> tuple[Bindings, Case | None]:
    problems = list(kernel.document.diagnostics)
    selection = case.kernel if case else None
    if selection is None and not errors(problems):
        selection = next(selections(kernel, read, problems), None)
    if selection is None or errors(problems):
        return Bindings(diagnostics=problems), case
    instance = instantiate(replace(selection, define={**selection.define, **define}))
    seen = instance
    if kernel.has_stages and not (selection.stage or instance.at.document.diagnostics):
        stage = written_stage(instantiate(instance.selection), read)
        seen = instantiate(replace(instance.selection, stage=stage))
    bindings = seen.bindings()
    bindings.diagnostics += problems
    return bindings, case_of(instance) if case is None or (case.kernel and define) else case
