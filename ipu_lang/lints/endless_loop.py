"""A loop that cannot end once it has repeated."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate, groupby
from operator import or_

from ipu_lang.diagnostics import Diagnostic
from ipu_lang.lints.context import Context
from ipu_lang.lints.rule import Rule

RULE = Rule(
    "endless-loop",
    "warning",
    what="A loop never writes the registers that its only exit tests, or has no exit.",
    why="""
        The test gives the same answer on every pass, so the loop runs once or up to the cycle
        limit. Usually the counter is not stepped, or the branch names another register.
    """,
    example="""
        SET lr1 cr0;;
        top: INC lr2 1; BLT lr1 cr3 top;;
        BKPT;;
    """,
    remedy="Step the counter inside the loop. A branch sees its value from before the bundle.",
    corrected="""
        SET lr1 cr0;;
        top: INC lr1 1; BLT lr1 cr3 top;;
        BKPT;;
    """,
)


def check(context: Context) -> Iterator[Diagnostic]:
    flow = context.flow
    for header, loops in groupby(flow.loops, lambda loop: loop.header):
        bodies = [loop.body for loop in loops] if header in flow.reachable else []
        # Ways back to one label may be nested loops, or the arms of a single one.
        for body in dict.fromkeys([*bodies, *accumulate(bodies, or_)]):
            yield from _judge(context, body)


def _judge(context: Context, body: frozenset[int]) -> Iterator[Diagnostic]:
    flow, backwards = context.flow, sorted(body, reverse=True)
    exits = (at for at in backwards if not body.issuperset(flow.graph.targets[at]))
    way_out = next(exits, None)
    # With no way out, the last bundle of the text is one that branches back.
    bundle = context.listing.bundles[backwards[0] if way_out is None else way_out]
    meaning = flow.steps[bundle.address].meaning
    assert meaning.jump
    origin = context.instruction(bundle, meaning.jump.slot)
    tested = [read.place for read in meaning.reads if read.slot is meaning.jump.slot]
    if way_out is None:
        yield RULE.at(origin, "nothing leads out of this loop", "branch back on a condition")
    elif body.isdisjoint(flow.writers(*tested)) and next(exits, None) is None:
        names = " and ".join(dict.fromkeys(place.name for place in tested))
        problem = f"this loop's only exit tests {names}, which the loop never changes"
        yield RULE.at(origin, problem, "step the counter inside the loop")
