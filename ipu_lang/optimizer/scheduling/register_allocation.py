"""LR allocation for one bundle at a time, together with the arithmetic that fills the LRs.

The allocator knows the term in each LR. It gives an operand a register only when that holds exactly
the operand's term, so a poor choice here can cost cycles and cannot change a result.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

from ipu_lang.optimizer.ir.blocks import Instr, Scheduled, SourceOp, Use
from ipu_lang.optimizer.ir.terms import LRS, Basis, Term
from ipu_lang.optimizer.scheduling.scalar_synthesis import Step, Synthesizer
from ipu_lang.records import record


@record(eq=False)
class Demand:
    """A term that must be in one of some LRs."""

    use: Use
    choices: Sequence[int]
    source: SourceOp | None
    """What an instruction that computes it is attributed to."""

    @property
    def term(self) -> Term:
        return self.use.term


def demands_of(instr: Instr) -> list[Demand]:
    return [
        Demand(use, instr.choices(index), use.definition or instr.source)
        for index, use in enumerate(instr.uses)
    ]


class BundleAllocator:
    """Fills the `lr` slots of one bundle, without losing what the `later` demands need."""

    def __init__(
        self,
        synthesizer: Synthesizer,
        outputs: Sequence[Use | None],
        later: Sequence[Demand],
        *,
        renames: bool,
    ) -> None:
        """Unless it `renames`, it keeps to the author's registers where it can wait for them."""
        self.synthesizer, self.outputs, self.later = synthesizer, outputs, later
        self.renames = renames
        self.old = synthesizer.contents
        self.new = dict(self.old)
        self.instructions: list[Scheduled] = []
        self.reserved: set[int] = set()
        """The LRs that this bundle writes, or whose new value is spoken for."""

    @property
    def is_full(self) -> bool:
        return len(self.instructions) == self.synthesizer.selector.lr_slots

    def find_old(self, demand: Demand) -> int | None:
        return next(self._holders(demand, self.old), None)

    def provide_new(self, demand: Demand, *, is_urgent: bool = False) -> int | None:
        """Find or compute a term for an operand that reads the new value."""
        lr = next(self._holders(demand, self.new), None)
        if lr is None:
            lr = self._emit(demand, self.synthesizer.exact(demand.term), is_urgent)
        if lr is not None:
            self.reserved.add(lr)
        return lr

    def prepare(self, demand: Demand, *, is_urgent: bool = False) -> None:
        """Take a step towards a later demand, and keep later demands from undoing it."""
        if holders := list(self._holders(demand, self.new)):
            self.reserved.add(min(holders, key=self._awaits_output))
            return
        steps = [
            s for s in self.synthesizer.towards(demand.term) if s.dest in (None, *demand.choices)
        ]
        # An update of some other register in place is rarely possible, so it sets no standard.
        usual = next((step for step in steps if step.dest in (None, demand.use.lr)), None)
        if usual and not is_urgent:
            steps = [step for step in steps if step.remaining <= usual.remaining]
        if self._emit(demand, steps, is_urgent) is None and usual:
            self.reserved.update(usual.reads)

    def evacuate(self, lr: int) -> None:
        """Copy an LR's value elsewhere, so that the LR can be overwritten."""
        if lr in self.old and list(self.old.values()).count(self.old[lr]) == 1:
            others = [other for other in LRS if other != lr]
            self.reserved.add(lr)
            demand = Demand(Use(self.old[lr]), others, None)
            self._emit(demand, self.synthesizer.towards(demand.term), is_urgent=True)

    def place_arithmetic(self, instr: Instr, inputs: Sequence[int], *, is_urgent: bool) -> bool:
        """Place an LR instruction of the source that is not affine."""
        if self.is_full:
            return False
        operands = [item.operand for item in instr.effects.inputs]
        dests = []
        for output, atom in zip(instr.effects.outputs, instr.results, strict=True):
            result = Term.of(atom)
            if output.operand in operands:
                candidates = [inputs[operands.index(output.operand)]]
            else:
                candidates = self._ranked(LRS, result, None)
            dest = next((lr for lr in candidates if self._may_write(lr, result, is_urgent)), None)
            if dest is None:
                return False
            self._write(dest, result)
            dests.append(dest)
        self.instructions.append(instr.with_registers(inputs, dests))
        return True

    def _holders(self, demand: Demand, contents: dict[int, Term]) -> Iterator[int]:
        holders = (lr for lr in demand.choices if contents.get(lr) == demand.term)
        return iter(sorted(holders, key=lambda lr: lr != demand.use.lr))

    def _emit(self, demand: Demand, steps: Sequence[Step], is_urgent: bool) -> int | None:
        if self.is_full or not steps:
            return None
        ranked = self._ranked(demand.choices, demand.term, demand.use.lr)
        if not (self.renames or is_urgent or demand.use.lr is None):
            ranked = [lr for lr in ranked if lr == demand.use.lr or self._is_home(lr, demand.term)]
        for forced in (False, True) if is_urgent else (False,):
            for step, dest in self._pairs(steps, ranked):
                operation = step.build(dest)
                if operation and self._may_write(dest, step.result, forced):
                    self._write(dest, step.result)
                    self.instructions.append(Scheduled(operation, demand.source))
                    return dest
        return None

    def _pairs(self, steps: Sequence[Step], dests: Sequence[int]) -> Iterator[tuple[Step, int]]:
        for remaining in sorted({step.remaining for step in steps}):
            # The plainest form first: a constant, an update in place, a sum of other registers.
            tied = [step for step in steps if step.remaining == remaining]
            for dest in dests:
                for step in sorted(tied, key=lambda s: (bool(s.reads), dest not in s.reads)):
                    if step.dest in (None, dest) and self.old.get(dest) != step.result:
                        yield step, dest

    def _ranked(self, choices: Collection[int], term: Term, preferred: int | None) -> list[int]:
        def rank(lr: int) -> tuple[bool, ...]:
            is_taken = self.outputs[lr] is not None or lr in self._wanted_lrs
            return not self._is_home(lr, term), lr != preferred, is_taken, lr in self.old

        return sorted((lr for lr in choices if lr not in self.reserved), key=rank)

    def _awaits_output(self, lr: int) -> bool:
        output = self.outputs[lr]
        return output is not None and output.term != self.new.get(lr)

    def _is_home(self, lr: int, term: Term) -> bool:
        output = self.outputs[lr]
        return output is not None and output.term == term

    def _write(self, lr: int, term: Term) -> None:
        self.new[lr] = term
        self.reserved.add(lr)

    def _may_write(self, lr: int, term: Term, forced: bool) -> bool:
        """If `forced`, a value that is wanted later may go, provided that it can be rebuilt."""
        if lr in self.reserved:
            return False
        held = self.new.get(lr)
        if held is None or not self.later:
            return True
        after = self.new | {lr: term}
        if not forced:
            for demand in self._later_by_term.get(held, ()):
                if lr in demand.choices and all(after.get(c) != held for c in demand.choices):
                    return False
        return self._stays_computable(held, after)

    def _stays_computable(self, lost: Term, contents: dict[int, Term]) -> bool:
        variables = lost.variable_part
        if not variables.parts or any(t.variable_part == variables for t in contents.values()):
            return True
        basis = Basis(contents)
        if basis.express(lost) is not None:
            return True
        # The result of an instruction that has not run yet is in no register, and is not lost.
        present = {atom for term in self.new.values() for atom in term.variables()}
        wanted = (
            Term(tuple(part for part in parts if part[0] in present))
            for parts in {term.parts for term in self._later_by_term}
        )
        return all(basis.express(term) is not None for term in wanted)

    @cached_property
    def _later_by_term(self) -> dict[Term, list[Demand]]:
        by_term: dict[Term, list[Demand]] = {}
        for demand in self.later:
            by_term.setdefault(demand.term, []).append(demand)
        return by_term

    @cached_property
    def _wanted_lrs(self) -> set[int | None]:
        return {demand.use.lr for demand in self.later}
