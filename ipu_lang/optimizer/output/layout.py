"""Block placement: the order of the blocks, the branches between them, and the machine words."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate

from ipu_lang.isa import Revision
from ipu_lang.isa.encoding import encode
from ipu_lang.optimizer.ir.blocks import BlockId, Edge, Function, Role, Schedule, Scheduled
from ipu_lang.optimizer.ir.instruction_selection import Selector
from ipu_lang.records import record


@record
class OutputBundle:
    block: BlockId
    instructions: tuple[Scheduled, ...]
    """Each in a slot of its own."""
    word: int


@record
class Exit:
    """How a block ends. An edge that is neither `taken` nor `jump` falls through."""

    taken: Edge | None = None
    taken_if: bool = True
    jump: Edge | None = None
    """After a conditional branch, it needs a bundle of its own."""

    @property
    def extra_bundles(self) -> int:
        return int(bool(self.taken and self.jump))


class Layout:
    def __init__(
        self, selector: Selector, function: Function, schedules: Mapping[BlockId, Schedule]
    ) -> None:
        self.selector, self.function, self.schedules = selector, function, schedules
        self.order = self._ordered()
        following = [*self.order[1:], None]
        self.exits = {
            name: self._exit(name, after) for name, after in zip(self.order, following, strict=True)
        }
        sizes = (len(schedules[n].bundles) + self.exits[n].extra_bundles for n in self.order)
        *starts, self.size = accumulate(sizes, initial=0)
        self.addresses = dict(zip(self.order, starts, strict=True))

    def saving(self, name: BlockId, edge: Edge | None) -> int:
        """Count the cycles that a block, left by an edge or a halt, saves against the source."""
        saving = self.function.blocks[name].source_cycles - len(self.schedules[name].bundles)
        if edge is None:
            return saving
        way = self.exits[name]
        return saving + edge.source_cycles - (way.extra_bundles if edge is way.jump else 0)

    @property
    def saves_cycles(self) -> bool:
        exits = ((n, e) for n, block in self.function.blocks.items() for e in block.edges or [None])
        return self.function.entry.source_cycles > 0 or any(self.saving(*way) > 0 for way in exits)

    def _ordered(self) -> list[BlockId]:
        """Keep the source's order, unless that would cost a conditional branch its fall-through."""
        name = self.function.entry.target
        waiting = sorted(self.function.blocks.keys() - {name}, key=_position)
        predecessors = self.function.predecessors()
        order = [name]

        def is_free(block: BlockId) -> bool:
            """Tell whether no block before it in the source still needs to fall into it."""
            earlier = waiting[: waiting.index(block)]
            return not any(p in earlier and self._polarities(p) for p in predecessors[block] if p)

        while waiting:
            successors = self.function.blocks[name].successors
            fall_throughs = (successors[taken_if] for taken_if in self._polarities(name))
            free = (block for block in fall_throughs if block in waiting and is_free(block))
            name = min(free, key=_position, default=waiting[0])
            waiting.remove(name)
            order.append(name)
        return order

    def _polarities(self, name: BlockId) -> list[bool]:
        """List the truths of a block's condition on which the revision can branch."""
        condition, compared = self.function.blocks[name].condition, self.schedules[name].compared
        return [
            taken_if
            for taken_if in (True, False)
            if condition and self.selector.branch(condition.relation, taken_if, compared, 0)
        ]

    def _exit(self, name: BlockId, following: BlockId | None) -> Exit:
        block = self.function.blocks[name]
        if not block.condition:
            return Exit(jump=next((e for e in block.edges if e.target != following), None))
        choices = {}
        for taken_if in self._polarities(name):
            taken, other = block.edges if taken_if else block.edges[::-1]
            way = Exit(taken, taken_if, None if other.target == following else other)
            # The way back round a loop is the likelier, and so must not pay for a second jump.
            choices[way.extra_bundles, _position(taken.target)] = way
        return choices[min(choices)]

    def bundles(self) -> list[OutputBundle]:
        revision = self.selector.revision
        output: list[OutputBundle] = []
        for name in self.order:
            *bundles, last = self.schedules[name].bundles
            branches = self._branches(name)
            bundles.append((*last, *branches[:1]))
            bundles += ((jump,) for jump in branches[1:])
            for instructions in bundles:
                placed = _in_slots(revision, instructions)
                word = encode(revision, (item.operation for item in placed), len(output))
                output.append(OutputBundle(name, placed, word))
        return output

    def _branches(self, name: BlockId) -> list[Scheduled]:
        block = self.function.blocks[name]
        way, selector = self.exits[name], self.selector
        operations = [] if block.edges else [selector.halt()]
        if way.taken and block.condition:
            compared, target = self.schedules[name].compared, self.addresses[way.taken.target]
            branch = selector.branch(block.condition.relation, way.taken_if, compared, target)
            assert branch
            operations.append(branch)
        if way.jump:
            operations.append(selector.jump(self.addresses[way.jump.target]))
        return [Scheduled(operation, block.branch) for operation in operations]


def _position(name: BlockId) -> tuple[bool, int, int, int]:
    """The epilogues of short runs go last, out of the way of the long ones."""
    is_rare = name.role is Role.EPILOGUE and name.passes > 0
    return is_rare, name.address, list(Role).index(name.role), name.passes


def _in_slots(revision: Revision, instructions: Sequence[Scheduled]) -> tuple[Scheduled, ...]:
    """Fill the slots of each kind in order, as the assembler does."""
    free = list(revision.slots)
    placed = []
    for item in instructions:
        slot = next(slot for slot in free if slot.kind == item.operation.slot.kind)
        free.remove(slot)
        placed.append(replace(item, operation=replace(item.operation, slot=slot)))
    order = revision.slots_in_running_order
    return tuple(sorted(placed, key=lambda item: order.index(item.operation.slot)))
