"""Retiming of LR updates: holding a counter one step ahead or behind over part of the program.

That moves its update from a block whose `lr` slots are full to one that has room. It also spares a
branch, which reads old values, the wait for the update.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from ipu_lang.optimizer.cleanup.constant_propagation import propagate_constants
from ipu_lang.optimizer.ir.blocks import Block, BlockId, Function, Use
from ipu_lang.optimizer.ir.terms import ZERO, Term
from ipu_lang.optimizer.scheduling.block_scheduler import BlockScheduler

_MAX_INSTRS = 16
"""A longer block has room for its own updates, and is slow to schedule again."""


class _Bias(NamedTuple):
    lr: int
    amount: Term
    is_global: bool
    """Whether it holds throughout the LR's live range, or only across the loop before a block."""


def retime(function: Function, scheduler: BlockScheduler) -> None:
    constants = propagate_constants(function)
    predecessors = function.predecessors()
    for name in list(function.blocks):
        block = function.blocks[name]
        if block.is_fixed or len(block.instrs) > _MAX_INSTRS:
            continue
        length = scheduler.length(block, constants[name])
        repeated = _reachable_from(function, name) if length > 1 else set()
        if name not in repeated:
            continue
        blocks, known = function.blocks, constants
        for bias in _candidates(block):
            readers, writers = _web(blocks, predecessors, name, bias)
            changed = _biased(blocks, readers, writers, bias)
            if not changed or any(len(other.instrs) > _MAX_INSTRS for other in changed.values()):
                continue
            shifted = known | {
                at: known[at] | {bias.lr: known[at][bias.lr] + bias.amount}
                for at in readers
                if bias.lr in known[at]
            }
            # What runs only before the loop may take a bundle more.
            if all(
                scheduler.length(new, shifted[at])
                <= scheduler.length(blocks[at], known[at]) + (at not in repeated)
                for at, new in changed.items()
            ):
                blocks, known = blocks | changed, shifted
                if (shorter := scheduler.length(blocks[name], known[name])) < length:
                    function.blocks, constants, length = blocks, known, shorter


def _candidates(block: Block) -> Iterator[_Bias]:
    tested = (block.condition.left, block.condition.right) if block.condition else ()
    operands = {use.term for instr in block.instrs for use in instr.uses}
    for lr, term in block.output_terms().items():
        step = term - Term.of(lr)
        if step == ZERO or step.has_variables:
            continue
        if Term.of(lr) in operands:
            yield _Bias(lr, -step, is_global=True)
        else:
            yield _Bias(lr, step, is_global=any(use.term == term for use in tested))


def _reachable_from(function: Function, name: BlockId) -> set[BlockId]:
    reached: set[BlockId] = set()
    pending = [name]
    while pending:
        fresh = set(function.blocks[pending.pop()].successors) - reached
        reached |= fresh
        pending += fresh
    return reached


def _biased(
    blocks: Mapping[BlockId, Block], readers: set[BlockId], writers: set[BlockId], bias: _Bias
) -> dict[BlockId, Block]:
    """Return the blocks that a bias changes. Empty if it would reach a fixed schedule."""
    lr, variable = bias.lr, Term.of(bias.lr)
    changed = {}
    for affected in readers | writers:
        block = original = blocks[affected]
        if affected in readers:
            block = block.rewritten(lambda term: term.substitute({lr: variable - bias.amount}))
        if affected in writers:
            outputs = list(block.outputs)
            outputs[lr] = (use := outputs[lr]) and use.rewritten(lambda term: term + bias.amount)
            block = replace(block, outputs=tuple(outputs), schedule=None)
        if replace(block, schedule=original.schedule) != original:
            changed[affected] = block
        if original.is_fixed and (affected in changed or Use(variable) in original.implicit_uses):
            return {}
    return changed


def _web(
    blocks: Mapping[BlockId, Block],
    predecessors: Mapping[BlockId, list[BlockId | None]],
    name: BlockId,
    bias: _Bias,
) -> tuple[set[BlockId], set[BlockId]]:
    """Find the blocks that get the biased value on entry, and those that must leave it."""
    readers: set[BlockId] = set()
    writers: set[BlockId] = set()
    pending = [name]
    while pending:
        reader = pending.pop()
        if reader in readers:
            continue
        readers.add(reader)
        for writer in predecessors[reader]:
            if writer is None:  # the value is the host's
                return set(), set()
            writers.add(writer)
            pending += (s for s in blocks[writer].successors if bias.lr in blocks[s].live_in())
            passes_on = blocks[writer].output_terms()[bias.lr] == Term.of(bias.lr)
            if bias.is_global and passes_on and None not in predecessors[writer]:
                pending.append(writer)
    return readers, writers
