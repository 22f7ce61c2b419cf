"""The LR instructions and branches that the optimizer may emit, found by their `Semantics`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from ipu_lang.isa import Revision
from ipu_lang.isa.encoding import Operation
from ipu_lang.isa.operands import Operand
from ipu_lang.isa.ops import Op
from ipu_lang.isa.registers import Place
from ipu_lang.isa.revision import Instruction
from ipu_lang.isa.semantics import HALT, Setup, semantics
from ipu_lang.isa.values import Value
from ipu_lang.optimizer.ir.blocks import Condition, Relation, Use
from ipu_lang.optimizer.ir.effects import affine, cr_term, effects_of, is_lr
from ipu_lang.optimizer.ir.terms import ZERO, Term
from ipu_lang.records import record

_SAMPLE_NUMBER = 3


@record
class Comparison:
    """A conditional branch. It is taken if the relation's truth is `taken_if`."""

    relation: Relation
    taken_if: bool
    left: Value
    right: Value


def comparison_in(when: Value) -> Comparison | None:
    if when.op in (Op.EQ, Op.NE):
        return Comparison(Relation.EQUAL, when.op is Op.EQ, *when.args)
    if when.op in (Op.LT, Op.LE) and all(a.op is Op.SIGNED and a.attr == 32 for a in when.args):
        left, right = when.args if when.op is Op.LT else when.args[::-1]
        return Comparison(Relation.LESS, when.op is Op.LT, left, right)
    return None


@record
class _Immediate:
    instruction: Instruction
    sign: int
    numbers: range
    """What it can add, or set."""


class Selector:
    """Each method returns None where the revision has no such instruction for those operands."""

    def __init__(self, revision: Revision) -> None:
        self.revision = revision
        self.lrs = revision.places["lr"].register.places
        self.lr_slots = sum(slot.kind == "lr" for slot in revision.slots)
        self.crs: dict[Term, Place] = {}
        """The CRs and halves that LR arithmetic can read, by their values."""
        self._sums: dict[tuple[int, ...], Instruction] = {}
        """By the sign of each register that they add up."""
        self._increments: list[_Immediate] = []
        self._constants: list[_Immediate] = []
        self._branches: dict[tuple[Relation, bool, int], tuple[Instruction, list[int]]] = {}
        self._jumps: list[Instruction] = []
        self._halts: list[Instruction] = []
        for instruction in revision.instructions:
            if instruction.is_nop:
                continue
            if instruction.slot == "lr":
                self._classify_arithmetic(instruction)
            elif instruction.slot == revision.order[-1]:
                self._classify_branch(instruction)
        self.cr_addends = {-value: (-1, cr) for value, cr in self.crs.items()}
        """The sign and the CR with which one instruction adds a term."""
        self.cr_addends |= {value: (1, cr) for value, cr in self.crs.items()}

    # ---- Arithmetic

    def copy(self, dest: int, source: Place) -> Operation | None:
        return self._operation(self._sums.get((1,)), self.lrs[dest], source)

    def add(self, dest: int, first: Place, sign: int, second: Place) -> Operation | None:
        return self._operation(self._sums.get((1, sign)), self.lrs[dest], first, second)

    def increment(self, dest: int, amount: int) -> Operation | None:
        return self._with_number(self._increments, dest, amount)

    def constant(self, dest: int, number: int) -> Operation | None:
        return self._with_number(self._constants, dest, number)

    def nearest_increment(self, amount: int) -> int:
        """Clamp an amount to what one instruction can add."""
        low = min(choice.numbers[0] for choice in self._increments)
        high = max(choice.numbers[-1] for choice in self._increments)
        return max(low, min(amount, high))

    def _with_number(self, choices: list[_Immediate], dest: int, number: int) -> Operation | None:
        for choice in choices:
            if number in choice.numbers:
                return self._operation(choice.instruction, self.lrs[dest], number * choice.sign)
        return None

    # ---- Branches

    def branch(
        self, relation: Relation, taken_if: bool, compared: Sequence[Place], target: int
    ) -> Operation | None:
        found = self._branches.get((relation, taken_if, len(compared)))
        if found is None:
            return None
        instruction, positions = found
        given = dict(zip(positions, compared, strict=True))
        meanings = (
            target if operand.type.is_target else given.get(index, compared[0])
            for index, operand in enumerate(instruction.operands)
        )
        return self._operation(instruction, *meanings)

    def compared(self, condition: Condition) -> list[Place | Use]:
        """List a branch's operands: a CR where it can read one, and else what an LR must hold."""
        uses = [condition.left, condition.right]
        if condition.right.term == ZERO and (condition.relation, True, 1) in self._branches:
            uses.pop()
        crs = (self.crs.get(use.term) for use in uses)
        return [
            cr if cr and self.branch(Relation.LESS, True, (cr, cr), 0) else use
            for cr, use in zip(crs, uses, strict=True)
        ]

    def jump(self, target: int) -> Operation:
        operation = self._operation(self._jumps[0], target)
        assert operation
        return operation

    def halt(self) -> Operation:
        operation = self._operation(self._halts[0])
        assert operation
        return operation

    # ---- Reading the revision's table

    def _operation(
        self, instruction: Instruction | None, *meanings: Place | int
    ) -> Operation | None:
        if instruction is None:
            return None
        codes = []
        for operand, meaning in zip(instruction.operands, meanings, strict=True):
            if isinstance(meaning, int):
                codes.append(operand.encode(meaning))
            elif (code := operand.type.codes.get(meaning.name.lower())) is not None:
                codes.append(code)
            else:
                return None
        slot = next(slot for slot in self.revision.slots if slot.kind == instruction.slot)
        return Operation(slot, instruction, tuple(codes))

    def _sample(self, instruction: Instruction) -> tuple[Operation, list[Place | int]]:
        meanings = [_sample_meaning(o, index) for index, o in enumerate(instruction.operands)]
        operation = self._operation(instruction, *meanings)
        assert operation
        return operation, meanings

    def _classify_arithmetic(self, instruction: Instruction) -> None:
        operation, (_, *meanings) = self._sample(instruction)
        effects = effects_of(self.revision, operation)
        term = effects.outputs[0].term if len(effects.outputs) == 1 else None
        if term is None:
            return
        if isinstance(meanings[0], int):
            choices = self._increments if term.parts else self._constants
            choices.append(_immediate(instruction, term.constant // _SAMPLE_NUMBER))
            return
        self._sums[tuple(factor for _, factor in term.parts)] = instruction
        for place in instruction.operands[-1].type.names.values():
            if isinstance(place, Place) and not is_lr(place):
                self.crs.setdefault(cr_term(self.revision, place), place)

    def _classify_branch(self, instruction: Instruction) -> None:
        operation, meanings = self._sample(instruction)
        bundle = semantics(Setup(self.revision, self.revision.default_mode), operation.bits)
        jump = bundle.jump
        if jump is None or jump.target.constant is None:
            return
        if jump.when.constant:
            (self._halts if jump.target.constant == HALT else self._jumps).append(instruction)
        elif (test := comparison_in(jump.when)) and not instruction.stands_for:
            atoms = {read.value: Term.of(read.place.start) for read in bundle.reads}
            terms = (affine(side, atoms) for side in (test.left, test.right))
            positions = [meanings.index(self.lrs[t.parts[0][0]]) for t in terms if t and t.parts]
            self._branches[test.relation, test.taken_if, len(positions)] = instruction, positions


@cache
def selector_for(revision: Revision) -> Selector:
    return Selector(revision)


def _sample_meaning(operand: Operand, index: int) -> Place | int:
    """Give each operand a register of its own, and never a fixed CR."""
    places = [place for place in operand.type.names.values() if isinstance(place, Place)]
    return places[index + 2] if places else _SAMPLE_NUMBER


def _immediate(instruction: Instruction, sign: int) -> _Immediate:
    operand = instruction.operands[-1]
    low, high = operand.type.numbers[0], operand.type.numbers[-1]
    if operand.type.signed:
        high = min(high, (1 << operand.field.width - 1) - 1)
    low, high = sorted((low * sign, high * sign))
    return _Immediate(instruction, sign, range(low, high + 1))
