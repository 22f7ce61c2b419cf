"""The order of the passes, and the retreat from those that do not pay."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from ipu_lang.optimizer.cleanup.constant_propagation import propagate_constants
from ipu_lang.optimizer.cleanup.dead_code import Live
from ipu_lang.optimizer.cleanup.simplify_cfg import duplicate_tails, simplify_cfg
from ipu_lang.optimizer.ir.blocks import BlockId, Function
from ipu_lang.optimizer.ir.instruction_selection import Selector
from ipu_lang.optimizer.output.cost import slower_path
from ipu_lang.optimizer.output.layout import Layout
from ipu_lang.optimizer.pipelining.loops import Loop, inner_loops, replace_loops
from ipu_lang.optimizer.pipelining.pipeline import Pipeline, pipeline
from ipu_lang.optimizer.scheduling.block_scheduler import BlockScheduler
from ipu_lang.optimizer.scheduling.hoisting import hoist_lr_updates
from ipu_lang.optimizer.scheduling.retiming import retime


class Passes:
    def __init__(
        self, selector: Selector, source: Function, observed: Live, *, may_alias: bool
    ) -> None:
        self.selector, self.source, self.observed = selector, source, observed
        self.may_alias = may_alias
        self.scheduler = BlockScheduler(selector)
        self.pipelines: dict[BlockId, Pipeline] = {}
        self._tried: dict[BlockId, tuple[Loop, Pipeline]] = {}
        self.fixed: set[int] = set()
        """The source's blocks that keep their bundles."""
        self.unpipelined: dict[int, str] = {}
        """The loops that could be pipelined and are not, with the reason."""
        self.duplicates_tails = True
        self.retimes = True

    def run(self) -> Layout | None:
        """Optimize until the result fits and no path is slower. None if nothing can be done."""
        while True:
            function = self._transform()
            constants = propagate_constants(function)
            schedules = {
                name: schedule
                for name, block in function.blocks.items()
                if (schedule := self.scheduler.schedule(block, constants[name]))
            }
            if failed := {name: -1 for name in function.blocks if name not in schedules}:
                retreated = self._retreat(function, failed, "the number of LRs")
            else:
                layout = Layout(self.selector, function, schedules)
                if layout.size > self.selector.revision.capacity:
                    retreated = self._shrink(layout)
                elif path := slower_path(layout):
                    retreated = self._retreat(
                        function, path, "what a prologue would cost a short run"
                    )
                else:
                    return layout
            if not retreated:
                return None

    def _transform(self) -> Function:
        blocks = {
            name: replace(block, is_fixed=name.address in self.fixed)
            for name, block in self.source.blocks.items()
        }
        function = Function(self.source.entry, blocks)
        simplify_cfg(function, self.observed)
        self.pipelines = {loop.name: self._pipeline(loop) for loop in inner_loops(function)}
        replace_loops(function, {name: p.blocks for name, p in self.pipelines.items() if p.blocks})
        simplify_cfg(function, self.observed)
        hoist_lr_updates(function, self.scheduler)
        simplify_cfg(function, self.observed)
        if self.retimes:
            retime(function, self.scheduler)
        if self.duplicates_tails:
            duplicate_tails(function)
        simplify_cfg(function, self.observed)
        return function

    def _pipeline(self, loop: Loop) -> Pipeline:
        if reason := self.unpipelined.get(loop.name.address):
            return Pipeline(reason)
        earlier, result = self._tried.get(loop.name, (None, Pipeline()))
        if earlier != loop:
            length = min(
                self.scheduler.length(loop.block, loop.constants), loop.block.source_cycles
            )
            result = pipeline(self.selector, loop, length - 1, may_alias=self.may_alias)
            self._tried[loop.name] = loop, result
        return result

    def _retreat(self, function: Function, savings: Mapping[BlockId, int], reason: str) -> bool:
        """Undo the work on the source's blocks that lose most. False if none is left to undo."""
        if self.retimes:
            self.retimes = False
            return True
        totals = Counter[int]()
        for name, saving in savings.items():
            totals.update(dict.fromkeys(function.blocks[name].source_blocks, saving))
        suspects = sorted(totals, key=lambda address: (totals[address], address))
        losers = [address for address in suspects if totals[address] < 0]
        pipelined = {name.address for name, result in self.pipelines.items() if result.blocks}
        undone = [a for a in losers if a in pipelined] or [a for a in suspects if a in pipelined][
            :1
        ]
        if undone and (pipelined.issuperset(losers[:1]) or self.fixed.issuperset(losers)):
            self.unpipelined |= dict.fromkeys(undone, reason)
            return True
        newly_fixed = set(losers) - self.fixed or set(suspects) - self.fixed
        self.fixed |= newly_fixed
        return bool(newly_fixed)

    def _shrink(self, layout: Layout) -> bool:
        """Give up the copies of blocks, and then the pipelined loops with most code around them."""
        if self.duplicates_tails:
            self.duplicates_tails = False
            return True
        growth = {
            name: sum(
                self.scheduler.length(b, {}) for part, b in result.blocks.items() if part != name
            )
            for name, result in self.pipelines.items()
            if result.blocks
        }
        excess = layout.size - self.selector.revision.capacity
        for name in sorted(growth, key=growth.__getitem__, reverse=True):
            if excess > 0:
                self.unpipelined[name.address] = "the size of the instruction memory"
                excess -= growth[name] // 2 + 1  # the rest is merged with other code
        return bool(growth)
