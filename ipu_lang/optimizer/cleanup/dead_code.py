"""Liveness, and the removal of dead instructions and dead LR values."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from ipu_lang.optimizer.ir.blocks import Block, BlockId, Function
from ipu_lang.optimizer.ir.terms import LR_COUNT


class Live(NamedTuple):
    lrs: frozenset[int] = frozenset()
    registers: int = 0
    """The others, as `register_set` gives them."""

    def union(self, other: Live) -> Live:
        return Live(self.lrs | other.lrs, self.registers | other.registers)


def remove_dead_code(function: Function, observed: Live) -> None:
    """Keep what can reach memory, a flag, a branch or the registers `observed` at the halt."""
    live_in = dict.fromkeys(function.blocks, Live())
    predecessors = function.predecessors()
    pruned: dict[BlockId, Block] = {}
    pending = dict.fromkeys(function.blocks)
    while pending:
        name, _ = pending.popitem()
        block = function.blocks[name]
        live_out = Live() if block.edges else observed
        for successor in block.successors:
            live_out = live_out.union(live_in[successor])
        pruned[name], live = _pruned(block, live_out)
        if live != live_in[name]:
            live_in[name] = live
            pending |= dict.fromkeys(filter(None, predecessors[name]))
    function.blocks = {name: pruned[name] for name in function.blocks}


def _pruned(block: Block, live_out: Live) -> tuple[Block, Live]:
    outputs = tuple(use if lr in live_out.lrs else None for lr, use in enumerate(block.outputs))
    ending = replace(block, instrs=(), outputs=outputs)
    atoms = {atom for use in ending.uses() for atom in use.term.variables()}
    registers = live_out.registers
    kept = []
    for instr in reversed(block.instrs):
        effects = instr.effects
        is_used = effects.writes & registers or not atoms.isdisjoint(instr.results)
        if is_used or effects.has_side_effect or block.is_fixed:
            kept.append(instr)
            registers = registers & ~effects.kills | effects.reads
            atoms.update(atom for use in instr.uses for atom in use.term.variables())
    schedule = block.schedule if len(kept) == len(block.instrs) else None
    live = Live(frozenset(atom for atom in atoms if atom < LR_COUNT), registers)
    return replace(ending, instrs=tuple(reversed(kept)), schedule=schedule), live
