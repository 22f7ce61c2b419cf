"""Sparse conditional constant propagation, in which a CR counts as a constant."""

from __future__ import annotations

from ipu_lang.optimizer.ir.blocks import Block, BlockId, Edge, Function
from ipu_lang.optimizer.ir.terms import Atom, Term

Constants = dict[Atom, Term]
"""The LRs whose value is a term without variables."""


def propagate_constants(function: Function) -> dict[BlockId, Constants]:
    """Find the constants on entry to each block. A block that cannot run is left out."""
    known: dict[BlockId, Constants] = {function.entry.target: {}}
    pending = [function.entry.target]
    while pending:
        name = pending.pop()
        block, before = function.blocks[name], known[name]
        terms = {lr: term.substitute(before) for lr, term in block.output_terms().items()}
        after = {lr: term for lr, term in terms.items() if not term.has_variables}
        for edge in feasible_edges(block, before):
            earlier = known.get(edge.target)
            agreed = after if earlier is None else _agreed(earlier, after)
            if agreed != earlier:
                known[edge.target] = agreed
                pending.append(edge.target)
    return known


def feasible_edges(block: Block, constants: Constants) -> tuple[Edge, ...]:
    if block.condition is None:
        return block.edges
    outcome = block.condition.rewritten(lambda term: term.substitute(constants)).outcome
    if outcome is None:
        return block.edges
    return (block.edges[0 if outcome else 1],)


def _agreed(first: Constants, second: Constants) -> Constants:
    return {lr: term for lr, term in first.items() if second.get(lr) == term}
