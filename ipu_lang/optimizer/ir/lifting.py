"""Lifting of bundles to the IR, after which hand-packed and plain kernels look the same."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise, permutations

from ipu_lang.isa import Revision
from ipu_lang.isa.encoding import Operation, decode_slot, filler_bits
from ipu_lang.isa.registers import Place
from ipu_lang.isa.semantics import HALT, Semantics, Setup, semantics
from ipu_lang.isa.values import Value
from ipu_lang.optimizer.ir.blocks import (
    UNCHANGED,
    Block,
    BlockId,
    Condition,
    Edge,
    Function,
    Instr,
    Schedule,
    Scheduled,
    SourceOp,
    Use,
)
from ipu_lang.optimizer.ir.dependences import runs_first
from ipu_lang.optimizer.ir.effects import (
    UnsupportedError,
    affine,
    cr_term,
    effects_of,
    is_lr,
    lr_named,
)
from ipu_lang.optimizer.ir.instruction_selection import comparison_in
from ipu_lang.optimizer.ir.terms import LR_COUNT, LRS, Term

_MAX_GROWTH = 8
"""An instruction that grows a term by more, as doubling does, is cheaper kept than made anew."""


def lift(revision: Revision, words: Sequence[int]) -> Function:
    """Raises `UnsupportedError`."""
    bundles: dict[int, _Bundle] = {}
    end = len(words)
    pending = [0]
    while pending:
        address = pending.pop()
        if address < end and address not in bundles:
            bundles[address] = bundle = _Bundle(revision, words, address)
            pending += bundle.targets
    leaders = {0}
    for bundle in bundles.values():
        if bundle.targets != [bundle.address + 1] or bundle.address + 1 == end:
            leaders.update(bundle.targets)
    blocks = {}
    for start, following in pairwise([*sorted(leaders - {end}), end]):
        run = [bundles[address] for address in range(start, following) if address in bundles]
        blocks[BlockId(start)] = _lift_block(revision, run)
    if end in leaders:
        # The machine idles from here to the end of the instruction memory.
        idle = revision.capacity - end
        blocks[BlockId(end)] = Block((), UNCHANGED, (), source_cycles=idle)
    return Function(Edge(BlockId(0)), blocks)


class _Bundle:
    def __init__(self, revision: Revision, words: Sequence[int], address: int) -> None:
        self.address = address
        self.operations: list[Operation] = []
        self.branch: SourceOp | None = None
        self.control: Semantics | None = None
        self.targets = [address + 1]
        """The branch's target comes first."""
        for slot in revision.slots_in_running_order:
            operation = decode_slot(revision, slot, words[address])
            if operation is None or None in operation.meanings:
                raise UnsupportedError("it has a reserved encoding", address)
            if operation.instruction.is_nop or operation.bits == filler_bits(
                revision, slot, address
            ):
                continue
            effects = effects_of(revision, operation)
            if effects.always_faults:
                raise UnsupportedError("it always faults", address)
            if effects.jump:
                self._add_branch(revision, operation)
            else:
                self.operations.append(operation)
        if any(target >= len(words) for target in self.targets) and not revision.idles:
            raise UnsupportedError("a run may go on from it past the end", address)
        self.targets = [min(target, len(words)) for target in self.targets]

    def _add_branch(self, revision: Revision, operation: Operation) -> None:
        self.branch = SourceOp(self.address, operation)
        self.control = semantics(Setup(revision, revision.default_mode), operation.bits)
        jump = self.control.jump
        assert jump
        if jump.target.constant is None:
            raise UnsupportedError("it has a computed branch", self.address)
        target = [] if jump.target.constant == HALT else [jump.target.constant]
        self.targets = target if jump.when.constant else [*target, self.address + 1]


def _lift_block(revision: Revision, bundles: Sequence[_Bundle]) -> Block:
    lifter = _Lifter(revision)
    for bundle in bundles:
        lifter.add(bundle)
    last = bundles[-1]
    edges = [Edge(BlockId(target)) for target in last.targets]
    condition = None
    compared: tuple[Place, ...] = ()
    if len(edges) == 2:
        condition, taken_if, compared = lifter.condition(last)
        if not taken_if:
            edges.reverse()
    scheduled = tuple(
        tuple(Scheduled(operation, SourceOp(b.address, operation)) for operation in b.operations)
        for b in bundles
    )
    return Block(
        tuple(lifter.instrs),
        tuple(lifter.new),
        tuple(edges),
        condition,
        last.branch,
        source_cycles=len(bundles),
        source_blocks=frozenset({bundles[0].address}),
        schedule=Schedule(scheduled, compared),
    )


class _Lifter:
    """Runs the LR instructions of one block symbolically."""

    def __init__(self, revision: Revision) -> None:
        self.revision = revision
        self.instrs: list[Instr] = []
        self.old = self.new = [Use(Term.of(lr), lr) for lr in LRS]
        self.next_atom = LR_COUNT

    def add(self, bundle: _Bundle) -> None:
        self.old, self.new = self.new, list(self.new)
        vector = []
        for operation in bundle.operations:  # in running order, so `new` is ready for its readers
            effects = effects_of(self.revision, operation)
            uses = tuple(
                (self.old if item.timing == "old" else self.new)[lr_named(operation, item.operand)]
                for item in effects.inputs
            )
            instr = Instr(effects, SourceOp(bundle.address, operation), uses)
            if effects.outputs:
                self._write_lrs(instr)
            elif effects.writes or effects.has_side_effect:
                vector.append(instr)
        self.instrs += self._in_sequence(vector)

    def _write_lrs(self, instr: Instr) -> None:
        inputs = {index: use.term for index, use in enumerate(instr.uses)}
        limit = max((term.size for term in inputs.values()), default=0) + _MAX_GROWTH
        terms = [o.term.substitute(inputs) for o in instr.effects.outputs if o.term]
        is_doubling = len(inputs) > 1 and any(term.size > limit for term in terms)
        if len(terms) < len(instr.effects.outputs) or is_doubling:
            atoms = range(self.next_atom, self.next_atom + len(instr.effects.outputs))
            self.next_atom = atoms.stop
            self.instrs.append(replace(instr, results=tuple(atoms)))
            terms = [Term.of(atom) for atom in atoms]
        for output, term in zip(instr.effects.outputs, terms, strict=True):
            lr = lr_named(instr.source.operation, output.operand)
            if self.new[lr] is not self.old[lr]:
                raise UnsupportedError(f"it writes lr{lr} twice", instr.source.address)
            self.new[lr] = Use(term, lr, instr.source)

    def _in_sequence(self, instrs: Sequence[Instr]) -> list[Instr]:
        """Order the instructions of one bundle so that each reads what it reads there."""
        if len(instrs) < 2:
            return list(instrs)
        sorter = TopologicalSorter[int](dict.fromkeys(range(len(instrs)), ()))
        for (first, a), (second, b) in permutations(enumerate(instrs), 2):
            if a.source.operation.instruction.excludes(b.source.operation.instruction):
                raise UnsupportedError("its instructions cannot share it", a.source.address)
            if runs_first(self.revision, a.effects, b.effects):
                sorter.add(second, first)
        try:
            return [instrs[index] for index in sorter.static_order()]
        except CycleError:
            address = instrs[0].source.address
            raise UnsupportedError("its instructions exchange registers", address) from None

    def condition(self, bundle: _Bundle) -> tuple[Condition, bool, tuple[Place, ...]]:
        """Return what the last bundle tests, on which truth it branches, and the registers."""
        assert bundle.control and bundle.control.jump
        test = comparison_in(bundle.control.jump.when)
        if test is None:
            raise UnsupportedError("its branch is no comparison", bundle.address)
        reads = bundle.control.reads
        numbered = {read.value: Term.of(index) for index, read in enumerate(reads)}
        compared: list[Place] = []

        def operand(side: Value) -> Use:
            term = affine(side, numbered)
            assert term
            if not term.parts:
                return Use(term)
            compared.append(place := reads[term.parts[0][0]].place)
            return self.old[place.start] if is_lr(place) else Use(cr_term(self.revision, place))

        condition = Condition(test.relation, operand(test.left), operand(test.right))
        return condition, test.taken_if, tuple(compared)
