"""A loop that cannot end once it has repeated."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache
from itertools import accumulate, groupby
from operator import or_

from ipu_lang.diagnostics import Diagnostic
from ipu_lang.flow.cfg import Cfg, as_bits
from ipu_lang.isa.registers import Place
from ipu_lang.lints.context import Context
from ipu_lang.lints.rule import Rule

RULE = Rule(
    "endless-loop",
    "warning",
    what="A loop never writes the registers that its only exit tests, or has no exit.",
    why="""
        The test gives the same answer on every pass, so the loop runs once or up to the cycle
        limit. Usually the counter is not incremented, or the branch names another register.
    """,
    example="""
        SET lr1 cr0;;
        top: INC lr2 1; BLT lr1 cr3 top;;
        BKPT;;
    """,
    remedy="Increment the counter inside the loop. A branch sees its value from before the bundle.",
    corrected="""
        SET lr1 cr0;;
        top: INC lr1 1; BLT lr1 cr3 top;;
        BKPT;;
    """,
)


def check(context: Context) -> Iterator[Diagnostic]:
    flow = context.flow
    writers = cache(lambda places: as_bits(flow.writers(*places)))
    for header, loops in groupby(flow.loops, lambda loop: loop.header):
        bodies = [loop.bits for loop in loops] if header in flow.reachable else []
        # Ways back to one label may be nested loops, or the arms of a single one.
        for body in dict.fromkeys([*bodies, *accumulate(bodies, or_)]):
            yield from _judge(context, body, writers)


def _judge(
    context: Context, body: int, writers: Callable[[tuple[Place, ...]], int]
) -> Iterator[Diagnostic]:
    flow, exits = context.flow, _exits(context.flow.graph, body)
    way_out = next(exits, None)
    # With no way out, the last bundle of the text is one that branches back.
    bundle = context.listing.bundles[body.bit_length() - 1 if way_out is None else way_out]
    meaning = flow.steps[bundle.address].meaning
    assert meaning.jump
    tested = tuple(read.place for read in meaning.reads if read.slot is meaning.jump.slot)
    if way_out is None:
        problem, remedy = "this loop has no exit", "branch back on a condition"
    elif not body & writers(tested) and next(exits, None) is None:
        names = " and ".join(dict.fromkeys(place.name for place in tested))
        problem = f"this loop's only exit tests {names}, which the loop never changes"
        remedy = "increment the counter inside the loop"
    else:
        return
    yield RULE.at(context.instruction(bundle, meaning.jump.slot), problem, remedy)


def _exits(graph: Cfg, body: int) -> Iterator[int]:
    """From the last bundle up, as a loop's exit is most often there."""
    for at in reversed(range(body.bit_length())):
        inside = [to for to in graph.successors[at] if body >> to & 1]
        if body >> at & 1 and len(inside) < len(graph.targets[at]):
            yield at
