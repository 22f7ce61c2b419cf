"""The optimizer's intermediate representation: a control-flow graph of sequential blocks.

Old and new reads do not exist here. Vector instructions run one after the other, and LR arithmetic
is no instruction at all: each operand is a `Term` over the LRs on entry to its block, and so is the
value that each LR has on leaving it. The schedulers make up the instructions that provide those.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

from ipu_lang.isa.encoding import Operation
from ipu_lang.isa.registers import Place
from ipu_lang.optimizer.ir.effects import Effects, lr_code
from ipu_lang.optimizer.ir.terms import LR_COUNT, LRS, Atom, Term
from ipu_lang.records import record

Rewrite = Callable[[Term], Term]


class Role(Enum):
    """In the order of layout."""

    PROLOGUE = "prologue"
    BODY = ""
    EPILOGUE = "epilogue"


class BlockId(NamedTuple):
    address: int
    """Where the block, or the loop that it is a part of, starts in the source."""
    role: Role = Role.BODY
    passes: int = 0
    """For a prologue or the epilogue of a short run, how many passes have started."""


class Stage(NamedTuple):
    """The place of an instruction in a pipelined loop."""

    part: BlockId
    lag: int
    """How many passes have started after its own."""


@record
class SourceOp:
    """An instruction of the source program."""

    address: int
    operation: Operation


@record
class Use:
    """A value that an LR must hold."""

    term: Term
    lr: int | None = None
    """The register that the author used for it."""
    definition: SourceOp | None = None
    """The instruction that computed it there."""

    def rewritten(self, rewrite: Rewrite) -> Use:
        return Use(rewrite(self.term), self.lr, self.definition)


@record
class Instr:
    """A vector instruction, or an LR instruction that is not affine."""

    effects: Effects
    source: SourceOp
    uses: tuple[Use, ...]
    """One for each of `effects.inputs`."""
    results: tuple[Atom, ...] = ()
    """One for each of `effects.outputs`."""
    stage: Stage | None = None

    def rewritten(self, rewrite: Rewrite) -> Instr:
        return replace(self, uses=tuple(use.rewritten(rewrite) for use in self.uses))

    def choices(self, index: int) -> Sequence[int]:
        """List the LRs that may hold an input."""
        lr = self.uses[index].lr
        assert lr is not None
        return self.effects.inputs[index].choices or (lr,)

    def with_registers(self, inputs: Sequence[int], outputs: Sequence[int] = ()) -> Scheduled:
        operation = self.source.operation
        codes = list(operation.codes)
        operands = [item.operand for item in self.effects.inputs]
        operands += (item.operand for item in self.effects.outputs)
        for operand, lr in zip(operands, (*inputs, *outputs), strict=True):
            if operand.part == 0:
                codes[operand.position] = lr_code(operation, operand.position, lr)
        return Scheduled(replace(operation, codes=tuple(codes)), self.source, self.stage)


@record
class Scheduled:
    """An instruction with its registers. Layout picks among the slots of its kind."""

    operation: Operation
    source: SourceOp | None
    stage: Stage | None = None


@record
class Schedule:
    """The bundles of a block. Layout adds the branch to the last one."""

    bundles: tuple[tuple[Scheduled, ...], ...]
    compared: tuple[Place, ...] = ()
    """The branch's operands; only one if it tests for zero."""


class Relation(Enum):
    EQUAL = auto()
    LESS = auto()
    """As signed numbers."""


@record
class Condition:
    relation: Relation
    left: Use
    right: Use

    def rewritten(self, rewrite: Rewrite) -> Condition:
        return Condition(self.relation, self.left.rewritten(rewrite), self.right.rewritten(rewrite))

    @property
    def outcome(self) -> bool | None:
        """Its truth, if that is the same for all values of the registers."""
        left, right = self.left.term, self.right.term
        if self.relation is Relation.EQUAL:
            difference = (left - right).value
            return None if difference is None else difference == 0
        if left.value is not None and right.value is not None:
            return left.value < right.value
        return False if left == right else None


@record
class Edge:
    target: BlockId
    source_cycles: int = 0
    """The cycles of the source's jumps that it skips."""


@record
class Block:
    instrs: tuple[Instr, ...]
    outputs: tuple[Use | None, ...]
    """Each LR at the end, or None if it is dead."""
    edges: tuple[Edge, ...]
    """None for a halt, one for a jump, or the true and then the false edge of `condition`."""
    condition: Condition | None = None
    branch: SourceOp | None = None
    source_cycles: int = 0
    """How long the source takes for the same work."""
    source_blocks: frozenset[int] = frozenset()
    schedule: Schedule | None = None
    """Bundles that are known to implement it."""
    is_fixed: bool = False
    """Whether it must keep `schedule`, and so every instruction."""
    implicit_uses: tuple[Use, ...] = ()
    """What a fixed schedule reads, although no term may show it."""

    @property
    def successors(self) -> list[BlockId]:
        return [edge.target for edge in self.edges]

    def uses(self) -> Iterator[Use]:
        for instr in self.instrs:
            yield from instr.uses
        if self.condition:
            yield from (self.condition.left, self.condition.right)
        yield from filter(None, self.outputs)
        yield from self.implicit_uses

    def live_in(self) -> set[int]:
        return {atom for use in self.uses() for atom in use.term.variables() if atom < LR_COUNT}

    def rewritten(self, rewrite: Rewrite) -> Block:
        return self.map_uses(lambda use: use.rewritten(rewrite))

    def map_uses(self, change: Callable[[Use], Use]) -> Block:
        test = self.condition
        return replace(
            self,
            instrs=tuple(replace(i, uses=tuple(map(change, i.uses))) for i in self.instrs),
            outputs=tuple(use and change(use) for use in self.outputs),
            condition=test and Condition(test.relation, change(test.left), change(test.right)),
            schedule=None,
        )

    def output_terms(self) -> dict[Atom, Term]:
        return {lr: use.term for lr, use in enumerate(self.outputs) if use}

    @property
    def keeps_lrs(self) -> bool:
        return all(term == Term.of(lr) for lr, term in self.output_terms().items())


UNCHANGED: tuple[Use | None, ...] = tuple(Use(Term.of(lr), lr) for lr in LRS)


def concatenate(first: Block, second: Block) -> Block:
    """Join a block that ends in a jump with its successor."""
    used = max((atom for instr in first.instrs for atom in instr.results), default=LR_COUNT - 1)
    shift = used + 1 - LR_COUNT
    values = first.output_terms()
    values |= {atom: Term.of(atom + shift) for instr in second.instrs for atom in instr.results}

    def moved(use: Use) -> Use:
        earlier = None if use.lr is None else first.outputs[use.lr]
        definition = use.definition or (earlier.definition if earlier else None)
        return Use(use.term.substitute(values), use.lr, definition)

    second = second.map_uses(moved)
    instrs = (replace(i, results=tuple(atom + shift for atom in i.results)) for i in second.instrs)
    return replace(
        second,
        instrs=(*first.instrs, *instrs),
        source_cycles=first.source_cycles + first.edges[0].source_cycles + second.source_cycles,
        source_blocks=first.source_blocks | second.source_blocks,
    )


@dataclass
class Function:
    entry: Edge
    blocks: dict[BlockId, Block]

    def predecessors(self) -> Mapping[BlockId, list[BlockId | None]]:
        """List, for each block, the source of each edge to it. None is the program's start."""
        found: dict[BlockId, list[BlockId | None]] = {name: [] for name in self.blocks}
        found[self.entry.target].append(None)
        for name, block in self.blocks.items():
            for successor in block.successors:
                found[successor].append(name)
        return found
