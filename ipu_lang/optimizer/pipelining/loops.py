"""Finding the loops of one block, and putting their pipelined forms in their place."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ipu_lang.optimizer.cleanup.constant_propagation import Constants, propagate_constants
from ipu_lang.optimizer.ir.blocks import Block, BlockId, Edge, Function
from ipu_lang.optimizer.ir.terms import LRS, Atom, Term
from ipu_lang.records import record


@record
class Loop:
    """A block that branches to itself, with what is known around it."""

    name: BlockId
    block: Block
    constants: Constants
    entries: Sequence[Mapping[Atom, Term]]
    """The LRs at the end of each block that leads into it."""
    live_out: frozenset[int]


def inner_loops(function: Function) -> Iterator[Loop]:
    blocks, predecessors = function.blocks, function.predecessors()
    constants = propagate_constants(function)

    def values_at_end(name: BlockId | None) -> dict[Atom, Term]:
        if name is None:
            return {lr: Term.of(lr) for lr in LRS}
        return {lr: t.substitute(constants[name]) for lr, t in blocks[name].output_terms().items()}

    for name, block in blocks.items():
        if name in block.successors and block.condition and not block.is_fixed:
            entries = [values_at_end(other) for other in predecessors[name] if other != name]
            (leaving,) = (successor for successor in block.successors if successor != name)
            yield Loop(name, block, constants[name], entries, frozenset(blocks[leaving].live_in()))


def replace_loops(function: Function, parts: Mapping[BlockId, Mapping[BlockId, Block]]) -> None:
    """Replace each loop by its parts, of which the first is its new entry."""
    entries = {name: next(iter(blocks)) for name, blocks in parts.items()}

    def entering(edge: Edge, own: BlockId | None = None) -> Edge:
        target = edge.target if edge.target == own else entries.get(edge.target, edge.target)
        return replace(edge, target=target)

    function.entry = entering(function.entry)
    function.blocks = {
        name: replace(block, edges=tuple(entering(edge, old) for edge in block.edges))
        for old, whole in function.blocks.items()
        for name, block in parts.get(old, {old: whole}).items()
    }
