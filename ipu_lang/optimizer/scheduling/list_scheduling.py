"""List scheduling of one block, a bundle at a time, with its LRs allocated on the way."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice

from ipu_lang.optimizer.cleanup.constant_propagation import Constants
from ipu_lang.optimizer.ir.blocks import Block, Instr, Schedule, Scheduled, Use
from ipu_lang.optimizer.ir.dependences import Dependence, block_dependences
from ipu_lang.optimizer.ir.instruction_selection import Selector
from ipu_lang.optimizer.ir.terms import LRS, Term
from ipu_lang.optimizer.scheduling.register_allocation import BundleAllocator, Demand, demands_of
from ipu_lang.optimizer.scheduling.scalar_synthesis import Synthesizer

_LOOKAHEAD = 6
"""How many of the coming values are prepared in the `lr` slots that a bundle leaves free."""
_MAX_STALL = 64
"""Bundles without an instruction of the block, after which the LRs count as deadlocked."""


def schedule_block(selector: Selector, block: Block, constants: Constants) -> Schedule | None:
    """Find the shortest schedule that we can. None if the block needs more LRs than there are."""
    live_in = block.live_in()
    entry = [constants.get(lr, Term.of(lr)) if lr in live_in else None for lr in LRS]
    best = block.schedule
    block = block.rewritten(lambda term: term.substitute(constants))
    order = _Order(block.instrs, block_dependences(selector.revision, block.instrs))
    for renames in (False, True):
        if best and len(best.bundles) <= order.length:
            break
        found = _Scheduler(selector, block, order, entry, renames).run()
        if found and (best is None or len(found.bundles) < len(best.bundles)):
            best = found
    return best


def conflict(a: Instr, b: Instr) -> bool:
    """Tell whether two vector instructions cannot share a bundle."""
    first, second = a.effects.operation.instruction, b.effects.operation.instruction
    return first.slot == second.slot or first.excludes(second)


class _Order:
    """The schedule that the vector instructions would have if LR values were free."""

    def __init__(self, instrs: Sequence[Instr], dependences: Sequence[Dependence]) -> None:
        self.instrs = instrs
        self.before: list[list[Dependence]] = [[] for _ in instrs]
        after: list[list[Dependence]] = [[] for _ in instrs]
        for dependence in dependences:
            self.before[dependence.second].append(dependence)
            after[dependence.first].append(dependence)
        height = [0] * len(instrs)
        for index in reversed(range(len(instrs))):
            height[index] = max((height[d.second] + d.latency for d in after[index]), default=0)
        cycles = self._place(sorted(range(len(instrs)), key=lambda index: -height[index]))
        self.length = max(cycles.values(), default=0) + 1
        for index in reversed(range(len(instrs))):
            if instrs[index].results:  # as late as it can be, so that it holds its LR briefly
                users = (cycles[d.second] - d.latency for d in after[index])
                cycles[index] = min(users, default=self.length - 1)
        self.indices = sorted(cycles, key=lambda index: (cycles[index], index))

    def _place(self, by_priority: Sequence[int]) -> dict[int, int]:
        cycles: dict[int, int] = {}
        bundles: dict[int, list[Instr]] = {}
        for index in by_priority:
            instr = self.instrs[index]
            cycle = max((cycles[d.first] + d.latency for d in self.before[index]), default=0)
            if not instr.results:
                while any(conflict(instr, other) for other in bundles.get(cycle, ())):
                    cycle += 1
                bundles.setdefault(cycle, []).append(instr)
            cycles[index] = cycle
        return cycles


class _Scheduler:
    def __init__(
        self,
        selector: Selector,
        block: Block,
        order: _Order,
        entry: Sequence[Term | None],
        renames: bool,
    ) -> None:
        self.selector, self.block, self.order, self.renames = selector, block, order, renames
        self.synthesizer = Synthesizer(selector, entry)
        self.waiting = list(order.indices)
        self.cycles: dict[int, int] = {}
        self.bundles: list[tuple[Scheduled, ...]] = []
        self.demands = [demands_of(instr) for instr in block.instrs]
        self.compared = [
            Demand(item, LRS, item.definition or block.branch) if isinstance(item, Use) else item
            for item in (selector.compared(block.condition) if block.condition else ())
        ]
        self.output_demands = [
            Demand(use, (lr,), use.definition) for lr, use in enumerate(block.outputs) if use
        ]
        branch_demands = (operand for operand in self.compared if isinstance(operand, Demand))
        self.final_demands = [*branch_demands, *self.output_demands]

    def run(self) -> Schedule | None:
        stalled = 0
        while stalled < _MAX_STALL:
            if schedule := self._last_bundle():
                return schedule
            remaining = len(self.waiting)
            if not self._next_bundle():
                return None
            stalled = stalled + 1 if len(self.waiting) == remaining else 0
        return None

    def _last_bundle(self) -> Schedule | None:
        """Try to end the block in this cycle, where no value need survive but the outputs."""
        group = self._ready(excluded=set())
        if len(group) < len(self.waiting):
            return None
        allocator = BundleAllocator(self.synthesizer, self.block.outputs, (), renames=True)
        compared = []
        for operand in self.compared:
            if isinstance(operand, Demand):
                if (lr := allocator.find_old(operand)) is None:
                    return None
                operand = self.selector.lrs[lr]
            compared.append(operand)
        arithmetic = [index for index in group if self.block.instrs[index].results]
        if any(self._place(allocator, index) is None for index in arithmetic):
            return None
        if any(allocator.provide_new(demand) is None for demand in self.output_demands):
            return None
        vector = [self._place(allocator, index) for index in group if index not in arithmetic]
        if None in vector:
            return None
        bundle = (*allocator.instructions, *(item for placed in vector for item in placed or ()))
        return Schedule((*self.bundles, bundle), tuple(compared))

    def _next_bundle(self) -> bool:
        """Add a bundle that is not the last. False if nothing can be done."""
        excluded: set[int] = set()
        while True:
            group = self._ready(excluded)
            rest = [index for index in self.waiting if index not in group]
            later = [demand for index in rest for demand in self.demands[index]]
            allocator = BundleAllocator(
                self.synthesizer,
                self.block.outputs,
                [*later, *self.final_demands],
                renames=self.renames,
            )
            vector: list[Scheduled] = []
            for index in group:
                placed = self._place(allocator, index)
                if placed is None:
                    excluded.add(index)
                    break
                vector += placed
            else:
                break
        self._prepare(allocator, is_stalled=not group)
        if not group and not allocator.instructions:
            allocator = self._break_deadlock(allocator)
            if not allocator.instructions:
                return False
        self.cycles |= dict.fromkeys(group, len(self.bundles))
        self.waiting = rest
        self.bundles.append((*allocator.instructions, *vector))
        self.synthesizer = Synthesizer(self.selector, [allocator.new.get(lr) for lr in LRS])
        return True

    def _ready(self, excluded: set[int]) -> list[int]:
        """Choose the instructions for this cycle, as far as dependences and slots decide."""
        now, instrs = len(self.bundles), self.block.instrs
        group: list[int] = []
        for index in self.waiting[: 8 * len(self.selector.revision.slots)]:
            instr = instrs[index]
            if index in excluded or (
                not instr.results and any(conflict(instr, instrs[other]) for other in group)
            ):
                continue
            if all(
                self.cycles.get(d.first, now if d.first in group else now + 1) + d.latency <= now
                for d in self.order.before[index]
            ):
                group.append(index)
        return group

    def _place(self, allocator: BundleAllocator, index: int) -> list[Scheduled] | None:
        """Give an instruction its registers. Return it, unless it went into an `lr` slot."""
        instr = self.block.instrs[index]
        is_urgent = index == self.waiting[0]
        inputs = []
        for demand, item in zip(self.demands[index], instr.effects.inputs, strict=True):
            if item.timing == "old":
                lr = allocator.find_old(demand)
            else:
                lr = allocator.provide_new(demand, is_urgent=is_urgent)
            if lr is None:
                return None
            inputs.append(lr)
        if not instr.results:
            return [instr.with_registers(inputs)]
        return [] if allocator.place_arithmetic(instr, inputs, is_urgent=False) else None

    def _prepare(self, allocator: BundleAllocator, *, is_stalled: bool) -> None:
        distinct = {(demand.term, demand.choices): demand for demand in reversed(allocator.later)}
        upcoming = (d for d in allocator.later if distinct[d.term, d.choices] is d)
        missing = 0
        for demand in islice(upcoming, 8 * _LOOKAHEAD):
            if allocator.is_full or missing == _LOOKAHEAD:
                return
            is_missing = all(allocator.new.get(lr) != demand.term for lr in demand.choices)
            allocator.prepare(demand, is_urgent=is_stalled and not missing)
            missing += is_missing

    def _break_deadlock(self, failed: BundleAllocator) -> BundleAllocator:
        """Move a value out of the LR that the next instruction, or an output, must overwrite."""
        if self.waiting:
            found = map(failed.find_old, self.demands[self.waiting[0]])
            blocked = [lr for lr in found if lr is not None]
            blocked += [d.choices[0] for d in self.demands[self.waiting[0]] if len(d.choices) == 1]
        else:
            missing = (d for d in self.output_demands if failed.find_old(d) is None)
            blocked = [demand.choices[0] for demand in missing]
        allocator = BundleAllocator(self.synthesizer, failed.outputs, failed.later, renames=True)
        for lr in dict.fromkeys(blocked):
            allocator.evacuate(lr)
        return allocator
