"""`Port`: the new texts of programs that share included files, and the notes on them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ipu_lang.diagnostics import Diagnostic, Edit, edited, errors, merged
from ipu_lang.isa import REVISIONS
from ipu_lang.isa.port_rules import PortRules
from ipu_lang.paths import file_key
from ipu_lang.porting.allocation import NUMBER, Allocation, Home, Host, reset_values
from ipu_lang.porting.cases import case_edits, case_notes
from ipu_lang.porting.control_flow import endings, label_renames
from ipu_lang.porting.draft import Draft, note
from ipu_lang.porting.functions import FunctionChooser
from ipu_lang.porting.fusion import Fusions, fusions
from ipu_lang.porting.instructions import Rewriter
from ipu_lang.porting.layout import OverlapError, laid_out
from ipu_lang.porting.parameters import declarations
from ipu_lang.porting.registers import Registers
from ipu_lang.porting.renderings import Rendering, render
from ipu_lang.porting.retiming import Retiming, retiming
from ipu_lang.porting.splitting import splits
from ipu_lang.project import Case, Header, cases_for
from ipu_lang.project.toml_file import Reader
from ipu_lang.source import Source, Span
from ipu_lang.source_tree.directives import revision_comment

HarnessRunner = Callable[[Case], Host | None]
"""Finds what the harness of a case sets up. None if that cannot be known."""


@dataclass
class PortedProgram:
    source: Source
    cases: Sequence[Case]
    hosts: dict[str, Host] = field(default_factory=dict)
    """By the name of the case. One whose harness was not run has none."""
    changed_crs: dict[str, dict[int, int]] = field(default_factory=dict)
    """The new values, by the name of the case."""
    contents: list[str] = field(default_factory=list)
    """What the host must now put in each CR or half that has changed."""
    converted: set[int] = field(default_factory=set)
    """The CRs from whose old values those are computed."""

    @property
    def lacks_values(self) -> bool:
        """Whether some host sets CRs that the port could not see."""
        return len(self.hosts) < max(len(self.cases), 1)


@dataclass
class Port:
    rules: PortRules
    programs: list[PortedProgram]
    texts: dict[Source, str] = field(default_factory=dict)
    """The new text of each program and included file."""
    case_edits: list[Edit] = field(default_factory=list)
    notes: list[Diagnostic] = field(default_factory=list)
    """A span may be in the old text, the new one, or one between them."""

    @property
    def needs_work(self) -> bool:
        return bool(errors(self.notes))

    def reader(self, read: Reader) -> Reader:
        """Make a reader that sees the files as they are after the port."""
        configurations = {edit.span.source for edit in self.case_edits}
        texts = {source: edited(source, self.case_edits) for source in configurations}
        return _overlaid(read, texts | self.texts)


def port_together(
    rules: PortRules,
    programs: Mapping[Source, Sequence[Case]],
    read: Reader,
    run_harness: HarnessRunner,
    *,
    is_strict: bool = False,
) -> Port:
    """Port programs that assemble. `is_strict` keeps even the results for a NaN."""
    port = Port(rules, [PortedProgram(source, cases) for source, cases in programs.items()])
    for program in port.programs:
        _find_hosts(port, program, run_harness)
    draft = original = Draft(rules, programs, read)
    try:
        draft, timing, fusion = _rearranged(draft, port.notes)
        texts = _rewrite(draft, timing, fusion, port, is_strict)
    except OverlapError as error:
        problem = "this line needs two changes that cannot be combined"
        port.notes.append(note(error.span, problem, "give each instruction a line of its own"))
        port.case_edits.clear()
        return port
    port.texts = {file.source: texts[path] for path, file in original.files.items()}
    if not port.needs_work:
        port.notes += _assembly_errors(port, original, read)
    port.notes = merged(port.notes)
    return port


def _find_hosts(port: Port, program: PortedProgram, run_harness: HarnessRunner) -> None:
    default = REVISIONS[port.rules.old].default_mode.name
    for case in program.cases:
        host = run_harness(case) if case.app else Host(case.name, case.mode or default, case.cr)
        if host:
            program.hosts[case.name] = host
            port.notes += case_notes(port.rules, case, host.mode)


def _rearranged(draft: Draft, notes: list[Diagnostic]) -> tuple[Draft, Retiming, Fusions]:
    """Move code, still in the old revision, until each instruction can be rewritten in place."""
    while True:  # each round leaves fewer instructions that are in another's way
        timing, fusion = retiming(draft), fusions(draft)
        edits, found = splits(draft, [*timing.orders, *fusion.orders])
        if fusion.preparations:
            edits, found = fusion.preparations, []
        if not edits:
            notes += found
            return draft, timing, fusion
        notes += (diagnostic for diagnostic in found if diagnostic.severity != "error")
        texts = {file.source: laid_out(file, edits) for file in draft.files.values()}
        programs = {replace(s, text=texts[s]): cases for s, cases in draft.programs.items()}
        draft = Draft(draft.rules, programs, _overlaid(draft.read, texts))


def _rewrite(
    draft: Draft, timing: Retiming, fusion: Fusions, port: Port, is_strict: bool
) -> dict[Path | None, str]:
    rules = draft.rules
    hosts = {program.source.path: list(program.hosts.values()) for program in port.programs}
    refused = draft.new[rules.functions.exact].refused_in if rules.functions else frozenset()
    on_hardware = [
        p for p, own in hosts.items() if any(rules.new_mode(h.mode) in refused for h in own)
    ]
    registers, functions = Registers(draft, hosts), FunctionChooser(draft, on_hardware, is_strict)
    rewriter = Rewriter(draft, registers, functions)
    rewriter.rewrite(fusion.fused, timing.copies)
    halts, ending_notes = endings(draft)
    declared = declarations(draft)
    port.notes += [*fusion.notes, *rewriter.notes, *functions.notes, *ending_notes, *declared.notes]
    for program in port.programs:
        port.notes += _stale_lanes(draft, program) if program.lacks_values else ()
        generic = functions.generic.get(program.source.path)
        options = {rules.functions.generic: generic} if rules.functions and generic else {}
        _update_cases(port, program, registers.allocations[program.source.path], options)

    # A macro that is removed takes the edits inside it along.
    removed = [edit.span for edit in fusion.edits if not edit.text]
    edits = [*rewriter.edits, *registers.edits, *declared.edits, *label_renames(draft)]
    edits = [edit for edit in edits if not any(_is_inside(edit.span, span) for span in removed)]
    edits += [*fusion.edits, *halts]
    texts = {}
    for path, file in draft.files.items():
        comment = revision_comment(file.source)
        texts[path] = laid_out(file, [*edits, Edit(comment, rules.new)] if comment else edits)
        if file.source in draft.programs:
            lines = [] if comment else [f"# ipu: isa={rules.new}"]
            texts[path] = _with_heading(texts[path], lines, declared.headers.get(path))
    return texts


def _stale_lanes(draft: Draft, program: PortedProgram) -> Iterator[Diagnostic]:
    """With no case to show it, warn of activations that may fill different lanes."""
    rules, shapes = draft.rules, {}
    for use in draft.uses if rules.fusion else ():
        is_activation = rules.fusion and use.instruction.mnemonic == rules.fusion.producer
        for name, argument in use.arguments.items() if is_activation else ():
            is_shape = (use.instruction.slot, name) in rules.conversions
            if is_shape and use.program == program.source.path:
                shapes[(argument.value or "").lower()] = argument.span
    if len(shapes) > 1:
        problem = "the activations may have different valid lanes"
        yield note(list(shapes.values())[-1], problem, rules.store_note, "warning")


def _is_inside(inner: Span, outer: Span) -> bool:
    return outer.start < inner.start < outer.end and inner in outer


def _with_heading(text: str, comments: Sequence[str], header: str | None) -> str:
    if re.match(r"\s*\{[{%#]-", text):  # it would pull the next line into a `#` comment
        comments = [f"{{{comment} #}}" for comment in comments]
    return "\n".join([*comments, *filter(None, [header]), text])


def _update_cases(
    port: Port, program: PortedProgram, allocation: Allocation, options: Mapping[str, str]
) -> None:
    rules = port.rules
    port.notes += allocation.notes
    defaults = reset_values(REVISIONS[rules.new])
    values = dict(zip(program.hosts, allocation.values, strict=False))
    for case in program.cases:
        held = {**defaults, **program.hosts[case.name].cr} if case.name in values else {}
        crs = {cr: new for cr, new in values.get(case.name, {}).items() if new != held[cr]}
        program.changed_crs[case.name] = crs
        port.case_edits += case_edits(rules, case, crs, options)
    for role, home in sorted(allocation.homes.items(), key=lambda item: item[1]):
        if role.conversion is not NUMBER or home != Home(role.cr or 0):
            program.converted |= {role.cr} if role.cr else set()
            origin = "" if role.cr is None else f"for the old cr{role.cr}, "
            program.contents.append(f"{home}: {origin}{role.conversion.meaning}")
            # A graph gives a vertex the DS and QF only where a reset does.
            if Header.find(program.source, "ipu:vertex") and not defaults[home.cr]:
                problem = f"a graph sets this CR, which must now hold {role.conversion.meaning}"
                remedy = "ask for the new value with `cr(...)`"
                port.notes.append(note(allocation.places[role], problem, remedy))
    program.contents = list(dict.fromkeys(program.contents))


def _assembly_errors(port: Port, original: Draft, read: Reader) -> Iterator[Diagnostic]:
    """Assemble the new text in every way in which the old one assembled."""
    read = port.reader(read)
    for before in original.renderings:
        if before.listing.is_empty or (before.forcing and before.analysis.diagnostics):
            continue
        old = original.files[before.path].source
        cases = cases_for(old.path, read) if old.path and before.case else []
        case = next((c for c in cases if before.case and c.name == before.case.name), None)
        source = replace(old, text=port.texts[old])
        after = render(source, case, port.rules.new, read, before.forcing)
        found = errors(after.analysis.diagnostics)
        for error in found:
            yield note(error.span, f"after the port, {error.problem}", error.remedy)
        if not found and _work(port.rules, before) != _work(port.rules, after):
            problem = "the new text does not render the instructions of the old"
            remedy = "look for a `#` comment before a tag that strips white space"
            yield note(old.line_span(1), problem, remedy)


def _work(rules: PortRules, rendering: Rendering) -> Counter[str]:
    """Count the instructions of the kinds that a port neither adds nor removes."""
    old, new = REVISIONS[rules.old], REVISIONS[rules.new]
    changed = [*rules.replacements, *rules.fused]
    kinds = {slot.kind for slot in old.slots} - {old[mnemonic].slot for mnemonic in changed}
    kinds -= {new[rules.halt].slot, new[rules.copy].slot}
    instructions = (e.instruction for b in rendering.listing.bundles for e in b.entries)
    return Counter(i.slot for i in instructions if i and not i.is_nop and i.slot in kinds)


def _overlaid(read: Reader, texts: Mapping[Source, str]) -> Reader:
    by_key = {file_key(source.path): text for source, text in texts.items() if source.path}
    return lambda path: (
        Source(by_key[key], path) if (key := file_key(path)) in by_key else read(path)
    )
