"""Induction variables: how each LR changes from one pass of a loop to the next."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ipu_lang.optimizer.ir.blocks import Block
from ipu_lang.optimizer.ir.effects import UnsupportedError
from ipu_lang.optimizer.ir.terms import ZERO, Atom, Term
from ipu_lang.records import record

_MAX_OFFSET = 2


@record
class Induction:
    steps: Mapping[Atom, Term]
    """What each pass adds to each LR that the loop reads. No step changes in the loop."""

    @classmethod
    def of(cls, loop: Block) -> Induction:
        """Raises `UnsupportedError` if an LR changes in any other way."""
        for instr in loop.instrs:
            if instr.results:
                mnemonic = instr.source.operation.instruction.mnemonic
                raise UnsupportedError(f"`{mnemonic}` is no addition", instr.source.address)
        outputs = loop.output_terms()
        steps = {lr: outputs[lr] - Term.of(lr) for lr in sorted(loop.live_in())}
        for lr, step in steps.items():
            if any(steps[atom] != ZERO for atom in step.variables()):
                use = loop.outputs[lr]
                address = use.definition.address if use and use.definition else None
                raise UnsupportedError(f"lr{lr} does not change by a fixed step", address)
        return cls(steps)

    def step(self, term: Term) -> Term:
        total = ZERO
        for atom, factor in term.parts:
            total = total.plus(self.steps.get(atom, ZERO), factor)
        return total

    def advance(self, term: Term, passes: int) -> Term:
        """Return the value that a term has so many passes later."""
        return term.plus(self.step(term), passes) if passes else term

    def merged(self, entries: Sequence[Mapping[Atom, Term]]) -> dict[Atom, Term]:
        """Rewrite LRs in terms of others that move with them, given their values at each entry."""
        replaced: dict[Atom, Term] = {}
        moving = [lr for lr, step in self.steps.items() if step != ZERO]
        for position, lr in enumerate(moving):
            for leader in moving[:position]:
                if leader in replaced or self.steps[leader] != self.steps[lr]:
                    continue
                offset, *others = {entry[lr] - entry[leader] for entry in entries}
                if not (others or offset.has_variables or offset.size > _MAX_OFFSET):
                    replaced[lr] = Term.of(leader) + offset
                    break
        return replaced
