"""A cache of block schedules, which the passes consult to see whether a change pays."""

from __future__ import annotations

from collections.abc import Hashable

from ipu_lang.optimizer.cleanup.constant_propagation import Constants
from ipu_lang.optimizer.ir.blocks import Block, Schedule
from ipu_lang.optimizer.ir.instruction_selection import Selector
from ipu_lang.optimizer.scheduling.list_scheduling import schedule_block

_UNSCHEDULABLE = 1 << 20


class BlockScheduler:
    def __init__(self, selector: Selector) -> None:
        self.selector = selector
        self._schedules: dict[Hashable, Schedule | None] = {}

    def schedule(self, block: Block, constants: Constants) -> Schedule | None:
        if block.is_fixed:
            return block.schedule
        key = (block.instrs, block.outputs, block.condition, block.schedule, *constants.items())
        if key not in self._schedules:
            self._schedules[key] = schedule_block(self.selector, block, constants)
        return self._schedules[key]

    def length(self, block: Block, constants: Constants) -> int:
        schedule = self.schedule(block, constants)
        return len(schedule.bundles) if schedule else _UNSCHEDULABLE
