"""Bundles that no path leads to."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from ipu_lang.diagnostics import Diagnostic, Related
from ipu_lang.lints.context import Context
from ipu_lang.lints.rule import Rule

RULE = Rule(
    "unreachable-code",
    "warning",
    what="A bundle is unreachable from the start of the program.",
    why="""
        It follows a halt or a branch that is always taken, and no branch names it. `BKPT` is the
        halt, not a breakpoint: `BREAK` pauses a debugger. A branch through a register counts as
        leading to every bundle.
    """,
    example="""
        INC lr0 1; BKPT;;
        INC lr1 1; BKPT;;
    """,
    remedy="Branch to the code, remove the halt or branch before it, or delete it.",
    corrected="""
        INC lr0 1; BREAK;;
        INC lr1 1; BKPT;;
    """,
)


def check(context: Context) -> Iterator[Diagnostic]:
    flow, bundles = context.flow, context.listing.bundles
    for reached, run in groupby(bundles, lambda bundle: bundle.address in flow.reachable):
        if not reached:
            first, *others = run
            before = bundles[first.address - 1]
            jump = flow.steps[before.address].meaning.jump
            assert jump
            cause = Related(
                context.instruction(before, jump.slot).span, "execution never continues past here"
            )
            more = {0: "", 1: ", nor can the next"}.get(
                len(others), f", nor can the next {len(others)}"
            )
            problem = f"this bundle can never run{more}"
            yield RULE.at(context.whole_bundle(first), problem, "branch to it, or remove it", cause)
