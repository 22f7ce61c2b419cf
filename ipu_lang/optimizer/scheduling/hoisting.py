"""Speculative hoisting of LR arithmetic above a branch, into `lr` slots that are free."""

from __future__ import annotations

from dataclasses import replace

from ipu_lang.optimizer.cleanup.constant_propagation import propagate_constants
from ipu_lang.optimizer.ir.blocks import Function, Use, concatenate
from ipu_lang.optimizer.ir.terms import LRS, Term
from ipu_lang.optimizer.scheduling.block_scheduler import BlockScheduler


def hoist_lr_updates(function: Function, scheduler: BlockScheduler) -> None:
    """Move each block of nothing but LR updates above the branch that leads to it."""
    blocks, predecessors = function.blocks, function.predecessors()
    constants = propagate_constants(function)
    for name in list(blocks):
        block, (parent, *other_parents) = blocks[name], predecessors[name]
        if block.instrs or len(block.edges) != 1 or block.is_fixed or other_parents or not parent:
            continue
        before = blocks[parent]
        if before.is_fixed or not before.condition:
            continue
        (sibling,) = (successor for successor in before.successors if successor != name)
        kept = {lr: before.outputs[lr] for lr in blocks[sibling].live_in()}
        hoisted = concatenate(before, block).outputs
        if any(old and (new := hoisted[lr]) and new.term != old.term for lr, old in kept.items()):
            continue
        after = replace(
            before,
            outputs=tuple(hoisted[lr] or kept.get(lr) for lr in LRS),
            source_blocks=before.source_blocks | block.source_blocks,
            schedule=None,
        )
        known = constants[parent]
        if scheduler.length(after, known) <= scheduler.length(before, known):
            unchanged = (use and Use(Term.of(lr), lr) for lr, use in enumerate(block.outputs))
            blocks[parent] = after
            blocks[name] = replace(block, outputs=tuple(unchanged), schedule=None)
