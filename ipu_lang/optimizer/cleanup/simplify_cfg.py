"""Control-flow clean-up: branch folding, jump threading, block merging and loop rotation."""

from __future__ import annotations

from dataclasses import replace

from ipu_lang.optimizer.cleanup.constant_propagation import feasible_edges, propagate_constants
from ipu_lang.optimizer.cleanup.dead_code import Live, remove_dead_code
from ipu_lang.optimizer.ir.blocks import Block, BlockId, Edge, Function, concatenate

_MAX_ROTATED = 48
_MAX_DUPLICATED = 8
"""These two count the instructions of a block that is copied."""


def simplify_cfg(function: Function, observed: Live) -> None:
    previous = None
    while previous != function.blocks:
        previous = dict(function.blocks)
        _fold_branches(function)
        remove_dead_code(function, observed)
        _thread_jumps(function)
        _fold_branches(function)
        _merge_blocks(function)


def duplicate_tails(function: Function) -> None:
    """Copy each small block that ends in a jump or a halt into those that jump to it."""
    before = dict(function.blocks)
    for name, block in before.items():
        if len(block.edges) == 1 and not block.is_fixed:
            tail = before[block.successors[0]]
            is_small = len(tail.instrs) <= _MAX_DUPLICATED
            if is_small and not (tail.condition or tail.is_fixed or tail is block):
                function.blocks[name] = concatenate(block, tail)


def _fold_branches(function: Function) -> None:
    """Turn branches with one outcome into jumps, and drop the blocks that cannot run."""
    constants = propagate_constants(function)
    blocks = {}
    for name, block in function.blocks.items():
        if name not in constants:
            continue
        edges = feasible_edges(block, constants[name])
        if len(edges) == 2 and edges[0].target == edges[1].target:
            edges = (min(edges, key=lambda edge: edge.source_cycles),)
        blocks[name] = (
            block if edges == block.edges else replace(block, edges=edges, condition=None)
        )
    function.blocks = blocks


def _thread_jumps(function: Function) -> None:
    blocks = function.blocks

    def threaded(edge: Edge) -> Edge:
        result, seen = edge, set[BlockId]()
        while _only_jumps(block := blocks[result.target]):
            if result.target in seen:
                return edge
            seen.add(result.target)
            skipped = result.source_cycles + block.source_cycles + block.edges[0].source_cycles
            result = Edge(block.edges[0].target, skipped)
        return result

    function.entry = threaded(function.entry)
    function.blocks = {
        name: replace(block, edges=tuple(map(threaded, block.edges)))
        for name, block in blocks.items()
    }


def _only_jumps(block: Block) -> bool:
    return len(block.edges) == 1 and not block.instrs and block.keeps_lrs and not block.is_fixed


def _merge_blocks(function: Function) -> None:
    blocks, predecessors = function.blocks, function.predecessors()
    for name in list(blocks):
        while (block := blocks.get(name)) and len(block.edges) == 1 and not block.is_fixed:
            target = block.successors[0]
            successor = blocks[target]
            if target == name or successor.is_fixed:
                break
            if len(predecessors[target]) == 1:
                blocks[name] = concatenate(block, blocks.pop(target))
            elif _can_rotate(name, target, successor):
                # The test at the top of the loop is repeated at its bottom.
                blocks[name] = concatenate(block, successor)
                predecessors = function.predecessors()
            else:
                break


def _can_rotate(latch: BlockId, name: BlockId, header: Block) -> bool:
    is_loop_test = header.condition and latch in header.successors and name not in header.successors
    return bool(is_loop_test) and len(header.instrs) <= _MAX_ROTATED
