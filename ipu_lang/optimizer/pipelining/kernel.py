"""Code generation for a modulo schedule: the prologue, the kernel and the epilogue.

The branch of a pass is computed before the next pass starts anything, so nothing is speculated and
any trip count is right. With `n` stages there are `n - 1` prologue blocks, and each can leave for
an epilogue that finishes the passes under way.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ipu_lang.isa.registers import Place
from ipu_lang.optimizer.ir.blocks import (
    Block,
    BlockId,
    Condition,
    Edge,
    Instr,
    Relation,
    Role,
    Schedule,
    Scheduled,
    SourceOp,
    Stage,
    Use,
)
from ipu_lang.optimizer.ir.effects import is_lr
from ipu_lang.optimizer.ir.instruction_selection import Selector
from ipu_lang.optimizer.ir.terms import LRS, ONE, ZERO, Basis, Term
from ipu_lang.optimizer.pipelining.induction_variables import Induction
from ipu_lang.optimizer.pipelining.loop_registers import (
    Chain,
    LoopRegisters,
    Sharing,
    ShortageError,
)
from ipu_lang.optimizer.pipelining.loops import Loop


class Kernel:
    """A modulo schedule with its LRs. Terms are over the source's LRs as the newest pass starts."""

    def __init__(
        self,
        selector: Selector,
        loop: Loop,
        body: Block,
        induction: Induction,
        cycles: Sequence[int],
        interval: int,
        sharing: Sharing,
    ) -> None:
        self.selector, self.loop, self.body, self.induction = selector, loop, body, induction
        self.interval = interval
        self.stages = [cycle // interval for cycle in cycles]
        self.stage_count = max(self.stages, default=0) + 1
        self.cycles = [cycle % interval for cycle in cycles]
        self.instrs = [
            self._of_pass(i, stage) for i, stage in zip(body.instrs, self.stages, strict=True)
        ]
        self.registers = LoopRegisters(selector, induction, interval, sharing)
        self.operands: dict[tuple[int, int], Chain] = {}
        """By instruction and input. The branch is instruction -1."""
        assert body.condition
        self.condition = body.condition
        self.stays = body.successors.index(loop.name)
        """The index of the edge that repeats the loop."""
        self.kernel_stays = self.stays

    # ---- Registers

    def allocate(self, *, replaces_test: bool) -> bool:
        """Raises `ShortageError`. False if the loop's test cannot be replaced."""
        registers = self.registers
        for lr in sorted(self.loop.live_out):
            if self.loop.block.output_terms().get(lr) == Term.of(lr):
                registers.pin(lr, self.body.output_terms()[lr])
        requests = sorted(self._requests(with_branch=not replaces_test), key=lambda r: r[0])
        for point, key, use, choices in requests:
            self.operands[key] = registers.request(use, choices, point)
        if replaces_test and not self._replace_test():
            return False
        for use in self._epilogue(self.stage_count - 1).uses():
            registers.keep_computable(use.term)
        registers.place_updates()
        registers.allocate()
        return True

    def _requests(
        self, *, with_branch: bool
    ) -> Iterator[tuple[int, tuple[int, int], Use, Sequence[int]]]:
        for index, instr in enumerate(self.instrs):
            for position, (use, item) in enumerate(
                zip(instr.uses, instr.effects.inputs, strict=True)
            ):
                point = self.cycles[index] + (item.timing == "new")
                if point == self.interval:  # which is the first point of the next pass
                    point, use = 0, use.rewritten(lambda term: self.induction.advance(term, -1))
                yield point, (index, position), use, instr.choices(position)
        for position, operand in enumerate(self.selector.compared(self.condition)):
            if with_branch and isinstance(operand, Use):
                yield self.interval - 1, (-1, position), operand, LRS

    def _replace_test(self) -> bool:
        """Linear-function test replacement: compare another induction variable with its limit."""
        left, right = self.condition.left.term, self.condition.right.term
        step = self.induction.step(left - right)
        if self.condition.relation is Relation.LESS:
            # After a pass that found `left < right`, counting by one must make them equal first.
            is_counting = step == ONE and ZERO in map(self.induction.step, (left, right))
            if not (is_counting and self.stays == 0 and self.stage_count > 1):
                return False
            self.kernel_stays = 1
        last = self.interval - 1
        for chain in self.registers.chains:
            if step != ZERO and chain.step in (step, -step):
                value = chain.points.setdefault(last, next(reversed(chain.points.values())))
                limit = value.plus(left - right, -1 if chain.step == step else 1)
                self.condition = Condition(Relation.EQUAL, Use(value), Use(limit))
                self.operands[-1, 0] = chain
                if isinstance(self.selector.compared(self.condition)[-1], Use):
                    self.operands[-1, 1] = self.registers.hold(limit)
                return True
        return False

    # ---- Blocks

    def blocks(self) -> Iterator[tuple[BlockId, Block]]:
        contents = {chain.lr: chain.at(0) for chain in self.registers.chains}
        basis = Basis(contents)

        def in_registers(use: Use) -> Use:
            if use.lr is not None and contents.get(use.lr) == use.term:
                return replace(use, term=Term.of(use.lr))
            term = basis.express(use.term)
            if term is None:
                raise ShortageError("the number of LRs")
            return replace(use, term=term)

        address, last = self.loop.name.address, self.stage_count - 1
        exit_name = self._epilogue_name(last)
        if last == 0:
            setup = Block((), self._chain_outputs(0), (Edge(self.loop.name),))
            yield BlockId(address, Role.PROLOGUE), self._using_constants(setup)
        for started in range(1, last + 1):
            name, leaving = BlockId(address, Role.PROLOGUE, started), self._epilogue_name(started)
            is_last = started == last
            following = self.loop.name if is_last else name._replace(passes=started + 1)
            prologue = replace(
                self.body,
                instrs=self._stages(name, started),
                outputs=self._chain_outputs(1) if is_last else self.body.outputs,
                edges=self._edges(self.stays, following, leaving),
            )
            yield name, self._using_constants(prologue)
            if not is_last:
                yield leaving, self._epilogue(started)
        kernel = self._kernel(exit_name).map_uses(in_registers)
        schedule = self._schedule()
        reads = tuple(Use(Term.of(lr)) for lr in self._lrs_read(schedule))
        yield self.loop.name, replace(kernel, schedule=schedule, implicit_uses=reads)
        yield exit_name, self._epilogue(last).map_uses(in_registers)

    def _epilogue_name(self, under_way: int) -> BlockId:
        """The last prologue block shares the kernel's epilogue."""
        passes = 0 if under_way == self.stage_count - 1 else under_way
        return BlockId(self.loop.name.address, Role.EPILOGUE, passes)

    def _lrs_read(self, schedule: Schedule) -> list[int]:
        named = [m for bundle in schedule.bundles for i in bundle for m in i.operation.meanings]
        places = (p for p in (*named, *schedule.compared) if isinstance(p, Place) and is_lr(p))
        lrs = {part.start for place in places for part in place.parts}
        return [chain.lr for chain in self.registers.chains if chain.lr in lrs]

    def _edges(self, stays: int, following: BlockId, leaving: BlockId) -> tuple[Edge, ...]:
        again = replace(self.body.edges[self.stays], target=following)
        return (again, Edge(leaving)) if stays == 0 else (Edge(leaving), again)

    def _of_pass(self, instr: Instr, lag: int) -> Instr:
        return instr.rewritten(lambda term: self.induction.advance(term, -lag))

    def _stages(self, part: BlockId, under_way: int) -> tuple[Instr, ...]:
        """Take one stage of each pass under way, the oldest pass first."""
        return tuple(
            replace(instr, stage=Stage(part, lag))
            for lag in reversed(range(under_way))
            for instr, stage in zip(self.instrs, self.stages, strict=True)
            if stage == lag
        )

    def _epilogue(self, under_way: int) -> Block:
        """Finish the passes under way. The newest pass is here the one that does not run."""
        part = self._epilogue_name(under_way)
        instrs = (
            replace(self._of_pass(instr, lag), stage=Stage(part, lag - 1))
            for lag in range(under_way, 0, -1)
            for instr, stage in zip(self.body.instrs, self.stages, strict=True)
            if stage >= lag
        )
        outputs = (
            use.rewritten(lambda term: self.induction.advance(term, -1))
            if use and lr in self.loop.live_out
            else None
            for lr, use in enumerate(self.body.outputs)
        )
        edge = self.body.edges[1 - self.stays]
        return Block(tuple(instrs), tuple(outputs), (edge,), source_blocks=self.body.source_blocks)

    def _chain_outputs(self, passes: int) -> tuple[Use | None, ...]:
        outputs: list[Use | None] = [None] * len(LRS)
        for chain in self.registers.chains:
            term = self.induction.advance(chain.at(0), passes)
            outputs[chain.lr] = Use(term, chain.lr, self._definition(chain))
        return tuple(outputs)

    def _definition(self, chain: Chain) -> SourceOp | None:
        update = None if chain.use.lr is None else self.body.outputs[chain.use.lr]
        return chain.use.definition or (update and update.definition) or self.body.branch

    def _using_constants(self, block: Block) -> Block:
        """Read constants from the LRs that hold them already, instead of computing them again."""
        known = self.loop.constants

        def reused(use: Use) -> Use:
            if use.lr is not None and known.get(use.lr) == use.term:
                return replace(use, term=Term.of(use.lr))
            return use

        return replace(block.map_uses(reused), source_blocks=self.body.source_blocks)

    def _kernel(self, leaving: BlockId) -> Block:
        return replace(
            self.body,
            instrs=self._stages(self.loop.name, self.stage_count),
            outputs=self._chain_outputs(1),
            edges=self._edges(self.kernel_stays, self.loop.name, leaving),
            condition=self.condition,
            is_fixed=True,
        )

    def _schedule(self) -> Schedule:
        bundles: list[list[Scheduled]] = [[] for _ in range(self.interval)]
        for chain in self.registers.chains:
            for cycle, amount in chain.updates.items():
                update = self.registers.update(chain, amount)
                bundles[cycle].append(Scheduled(update, self._definition(chain)))
        for index, instr in enumerate(self.instrs):
            lrs = [self.operands[index, position].lr for position in range(len(instr.uses))]
            staged = replace(instr, stage=Stage(self.loop.name, self.stages[index]))
            bundles[self.cycles[index]].append(staged.with_registers(lrs))
        compared = (
            self.selector.lrs[self.operands[-1, position].lr] if isinstance(item, Use) else item
            for position, item in enumerate(self.selector.compared(self.condition))
        )
        return Schedule(tuple(map(tuple, bundles)), tuple(compared))
