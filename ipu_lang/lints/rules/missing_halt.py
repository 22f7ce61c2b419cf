"""A run that leaves the program without halting."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ipu_lang.assembler.listing import Listing
from ipu_lang.diagnostics import Diagnostic, Edit, Fix
from ipu_lang.isa import Revision
from ipu_lang.isa.encoding import Operation, encode
from ipu_lang.isa.semantics import HALT, Setup, semantics
from ipu_lang.lints.context import Context
from ipu_lang.lints.rule import Rule
from ipu_lang.syntax.source_edits import insertion_after

RULE = Rule(
    "missing-halt",
    "warning",
    what="A run can go past the last bundle.",
    why="""
        Before 2026.10 the machine then idles up to address 1024, which adds up to 1023 cycles to
        every count, and runs whatever a longer program left there. In 2026.10 it faults, so a
        program in which no run can halt gets an error.
    """,
    example="INC lr0 1;;",
    remedy="End with `BKPT`, or in 2026.10 `HALT`. The rest of its bundle still runs.",
    corrected="INC lr0 1; BKPT;;",
)


def check(context: Context) -> Iterator[Diagnostic]:
    flow, revision = context.flow, context.revision
    if context.listing.errors:
        return  # a program that is still being written has no end yet
    for address, known in flow.constants.items():
        for target in known.targets(flow.steps[address], address):
            if target is None or target < len(flow.steps):
                continue
            # A machine that idles has halted once it is past its last cell.
            if target < revision.capacity or not revision.idles:
                yield _report(context, address, target)


def _report(context: Context, address: int, target: int) -> Diagnostic:
    flow, revision, listing = context.flow, context.revision, context.listing
    bundle, halt = listing.bundles[address], _halt(revision)
    jump = flow.steps[address].meaning.jump
    result = f"idles for {revision.capacity - target} cycles" if revision.idles else "faults"
    origin, fix = context.whole_bundle(bundle), None
    problem, remedy = f"the run goes past the last bundle, and {result}", f"end it with `{halt}`"
    if jump and target != address + 1:
        origin = context.instruction(bundle, jump.slot)
        problem = f"this branch leads to address {target}, past the last bundle, and {result}"
    if target == len(listing.bundles) < revision.capacity:
        fix = _append(listing, halt)
    halts = any(HALT in flow.graph.targets[at] for at in flow.reachable)
    found = RULE.at(origin, problem, remedy, fix=fix)
    return found if revision.idles or halts else replace(found, severity="error")


def _halt(revision: Revision) -> str:
    """The mnemonic of the instruction that ends a run."""
    setup = Setup(revision, revision.default_mode)
    return next(
        instruction.mnemonic
        for slot in revision.slots
        for instruction in revision.instructions
        if instruction.slot == slot.kind and not instruction.operands
        if (jump := semantics(setup, encode(revision, [Operation(slot, instruction, ())], 0)).jump)
        and jump.target.constant == HALT
    )


def _append(listing: Listing, halt: str) -> Fix | None:
    last, source = listing.bundles[-1].syntax, listing.expansion.source
    origin = listing.origin(last.statements[0])
    line = origin.span.source.line_span(origin.span.line).text
    indent = "" if origin.frame else line[: len(line) - len(line.lstrip())]
    gap = "" if source.text.endswith("\n") else "\n"
    end = source.span(len(source.text))
    if last.terminator:
        return Fix(f"Add `{halt}`", (Edit(end, f"{gap}{indent}{halt};;\n"),), guess=True)
    if origin.frame or ";" in listing.expansion.text[last.end :]:
        return None
    edit = insertion_after(listing.expansion, last.statements[-1], f";;\n{indent}{halt};;")
    return Fix(f"Add `{halt}`", (edit,), guess=True)
