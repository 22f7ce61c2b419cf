"""Rewriting the cases in `ipu.toml` by spans, which keeps its comments and layout."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping

from ipu_lang.diagnostics import Diagnostic, Edit, quoted
from ipu_lang.isa.port_rules import PortRules
from ipu_lang.porting.draft import note
from ipu_lang.project import Case
from ipu_lang.project.toml_file import TomlEntry


def case_edits(
    rules: PortRules, case: Case, crs: Mapping[int, int], options: Mapping[str, str]
) -> Iterator[Edit]:
    """Give a case its new revision and mode, and these CRs and machine options."""
    if case.isa:
        yield Edit(case.places["isa",].text, rules.new)
    if case.mode and case.mode in rules.modes:
        yield Edit(case.places["mode",].text, rules.new_mode(case.mode))
    for cr, value in crs.items():
        if cr in case.cr:
            yield Edit(case.places["cr", cr].value, cr_text(value))
    added = {str(cr): cr_text(value) for cr, value in crs.items() if cr not in case.cr}
    yield from _additions(case, "cr", added)
    dropped = [
        case.places["options", name] for name in case.options if name in rules.dropped_options
    ]
    texts = {name: json.dumps(value) for name, value in options.items()}
    if dropped and texts:
        entry, (name, text) = dropped.pop(), texts.popitem()
        yield from (Edit(entry.key, name), Edit(entry.value, text))
    yield from map(_deletion, dropped)
    yield from _additions(case, "options", texts)


def case_notes(rules: PortRules, case: Case, mode: str) -> Iterator[Diagnostic]:
    """Say what the rules cannot do for a case that runs in `mode`."""
    assert case.span
    if change := rules.modes.get(mode):
        span = case.places["mode",].value if case.mode else case.span
        problem = f"the case {quoted(case.name)} was in {mode}, which {rules.new} does not have"
        yield note(span, problem, change.note, "error" if change.needs_decision else "warning")
        return
    for name, remedy in rules.dropped_options.items():
        if case.options.get(name):
            yield note(case.places["options", name].key, f"{rules.new} has no `{name}`", remedy)


def cr_text(value: int) -> str:
    if value >> 16:
        return f"0x{value >> 16:04X}_{value & 0xFFFF:04X}"
    return f"0x{value:04X}" if value >> 12 else str(value)


def _additions(case: Case, table: str, texts: Mapping[str, str]) -> Iterator[Edit]:
    """Add keys to one of a case's tables, in the style of those that it has."""
    if not texts:
        return
    program = case.places["program",]
    parent = TomlEntry(program.document, (*program.path[:-1], table))
    siblings = [entry for key, entry in case.places.items() if key[0] == table]
    last = max(siblings, key=lambda entry: entry.value.end, default=None)
    bank = re.sub(r"\d+$", "", str(last.path[-1])) if last and table == "cr" else ""
    pairs = [f"{bank}{key} = {text}" for key, text in texts.items()]
    if last:
        yield _insertion(last, [_key_prefix(last) + pair for pair in pairs])
    elif parent.path not in program.document.spans:
        before = case.places.get(("mode",), program)
        yield _insertion(before, [f"{table} = {{ {', '.join(pairs)} }}"])
    elif parent.value.text.startswith("{"):
        yield Edit(parent.value, f"{{ {', '.join(pairs)} }}")
    else:
        yield _insertion(parent, pairs)


def _key_prefix(entry: TomlEntry) -> str:
    """Return the `cr.` of a dotted key."""
    line = entry.key.source.line_span(entry.key.line)
    match = re.search(r"[\w.]*$", line.text[: entry.key.column - 1])
    return match[0] if match else ""


def _is_inline(entry: TomlEntry) -> bool:
    return re.compile(r"[ \t]*[,}]").match(entry.value.source.text, entry.value.end) is not None


def _insertion(after: TomlEntry, pairs: list[str]) -> Edit:
    source = after.value.source
    if _is_inline(after):
        return Edit(source.span(after.value.end), "".join(f", {pair}" for pair in pairs))
    line = source.line_span(after.value.end_line)
    indent = line.text[: len(line.text) - len(line.text.lstrip())]
    return Edit(source.span(line.end), "".join(f"\n{indent}{pair}" for pair in pairs))


def _deletion(entry: TomlEntry) -> Edit:
    source, end = entry.value.source, entry.value.end
    start = entry.key.start - len(_key_prefix(entry))
    if following := re.compile(r"[ \t]*,[ \t]*|[ \t]*\n").match(source.text, end):
        return Edit(source.span(start, following.end()), "")
    before = source.text[:start].rstrip(" \t").removesuffix(",") if _is_inline(entry) else None
    return Edit(source.span(start if before is None else len(before), end), "")
