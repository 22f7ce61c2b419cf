"""Pipeline feedback: what each loop costs before and after, and what keeps it above its bound."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from ipu_lang.binary.program import Program
from ipu_lang.flow.cfg import Cfg
from ipu_lang.flow.constants import Constants
from ipu_lang.flow.loops import NaturalLoop, find_loops, longest_pass
from ipu_lang.flow.use_def import use_def_of
from ipu_lang.isa import Revision
from ipu_lang.isa.encoding import Operation, decode_slot, encode
from ipu_lang.isa.semantics import Setup
from ipu_lang.optimizer.ir.blocks import BlockId, Instr, SourceOp
from ipu_lang.optimizer.ir.effects import UnsupportedError
from ipu_lang.optimizer.output.layout import OutputBundle
from ipu_lang.optimizer.pipelining.modulo_scheduling import resource_bound
from ipu_lang.optimizer.pipelining.pipeline import Obstacle, Pipeline, Recurrence
from ipu_lang.records import record
from ipu_lang.source import Span


@record
class LoopReport:
    label: str
    header: int
    latch: int
    """These two are addresses in the source."""
    span: Span | None
    before: int
    after: int | None
    """Bundles on the longest way through a pass, with each inner loop once. None if it is gone."""
    bound: int | None = None
    """How often a pass uses its busiest slot. None for a loop that holds another."""
    slot: str = ""
    obstacle: str = ""
    """What keeps `after` above `bound`, in terms of the author's lines."""

    @property
    def verdict(self) -> str:
        if self.after is None:
            return "no longer a loop"
        if self.bound is None:
            return "with each inner loop counted once"
        if self.after <= self.bound:
            return "at the bound"
        return f"bound {self.bound} ({self.slot} slot); held by {self.obstacle}"


def loop_reports(
    source: Program, bundles: Sequence[OutputBundle] | None, pipelines: Mapping[BlockId, Pipeline]
) -> tuple[LoopReport, ...]:
    """`bundles` is None for a program that stays as it is."""
    before = _Loops(source.revision, source.words)
    after = before if bundles is None else _Loops(source.revision, [b.word for b in bundles])
    matches = dict(zip(before.loops, before.loops, strict=True))
    if bundles is not None:
        matches = dict(_matches(before, after, bundles))
    listing = source.listing
    labels = {label.address: label.word for label in listing.labels} if listing else {}
    reports = []
    for loop in before.loops:
        new = matches.get(loop)
        bound, slot, obstacle = None, "", ""
        # An outer loop may come to start at its inner loop, and then looks innermost.
        if new and before.is_innermost(loop) and after.is_innermost(new):
            bound, slot = resource_bound(op.instruction for op in after.vector_operations(new))
            tried = (p.obstacle for name, p in pipelines.items() if name.address in loop.body)
            obstacle = _obstacle(source, loop, before, next(filter(None, tried), None))
        label = labels.get(loop.header)
        origin = listing.origin_of(loop.header) if listing else None
        if listing and label and origin and origin.frames != listing.origin(label).frames:
            origin = listing.origin(label)  # its first instruction is in a macro
        length = after.length(new) if new else None
        reports.append(
            LoopReport(
                label=label.text if label else f"bundle_{loop.header}",
                header=loop.header,
                latch=loop.latch,
                span=origin.span if origin else None,
                before=before.length(loop),
                after=length,
                bound=bound,
                slot=slot,
                obstacle=obstacle if length and bound and length > bound else "",
            )
        )
    return tuple(reports)


class _Loops:
    def __init__(self, revision: Revision, words: Sequence[int]) -> None:
        self.revision, self.words = revision, words
        # Only the branches matter, and they are far quicker to read than whole bundles.
        setup, branch = Setup(revision, revision.default_mode), revision.slots_in_running_order[-1]
        empty = encode(revision, (), 0) & ~branch.bits.mask
        steps = (use_def_of(setup, word & branch.bits.mask | empty) for word in words)
        unknown = Constants.at_entry(revision)
        self.cfg = Cfg([unknown.targets(step, address) for address, step in enumerate(steps)])
        self.loops = find_loops(self.cfg)

    def length(self, loop: NaturalLoop) -> int:
        return longest_pass(self.cfg, loop, ()).bundles

    def is_innermost(self, loop: NaturalLoop) -> bool:
        return not any(
            other.body < loop.body for other in self.loops if other.header != loop.header
        )

    def forks(self, loop: NaturalLoop) -> list[int]:
        """List the bundles of a loop that end in a conditional branch."""
        return [address for address in sorted(loop.body) if len(self.cfg.targets[address]) > 1]

    def vector_operations(self, loop: NaturalLoop) -> Iterator[Operation]:
        slots = [s for s in self.revision.slots_in_running_order[:-1] if s.kind != "lr"]
        for address in sorted(loop.body):
            operations = (decode_slot(self.revision, slot, self.words[address]) for slot in slots)
            yield from (o for o in operations if o and not o.instruction.is_nop)


def _matches(
    before: _Loops, after: _Loops, bundles: Sequence[OutputBundle]
) -> Iterator[tuple[NaturalLoop, NaturalLoop]]:
    """Pair each new loop with the smallest of the source that holds all its tests."""
    for new in sorted(after.loops, key=lambda loop: len(loop.body)):
        branches = (bundles[address].instructions[-1].source for address in after.forks(new))
        tests = {branch.address for branch in branches if branch}
        around = [loop for loop in before.loops if tests <= loop.body]
        if tests and around:
            yield min(around, key=lambda loop: len(loop.body)), new


def _obstacle(source: Program, loop: NaturalLoop, loops: _Loops, found: Obstacle | None) -> str:
    if isinstance(found, Recurrence):
        return _recurrence(source, found)
    if isinstance(found, UnsupportedError):
        return f"the LR update at {_place(source, found.address or loop.header)}: {found}"
    if found:
        return found
    first, *others = loops.forks(loop) or [loop.latch]
    if others:
        return f"the branch at {_place(source, first)}, across which passes do not overlap"
    return "the LR updates between its instructions"


def _recurrence(source: Program, found: Recurrence) -> str:
    first, second = (_place(source, instr.source) for instr in (found.first, found.second))
    both = first if first == second else f"{first} and {second}"
    if register := found.dependence.register:
        return f"{register.name}, which the instructions at {both} both use"
    if not _stores(found.first):
        return f"the load at {first}, whose row the store at {second} may overwrite"
    if _stores(found.second):
        return f"the stores at {both}, which may write the same row"
    return f"the store at {first}, which the load at {second} may read"


def _stores(instr: Instr) -> bool:
    return bool(instr.effects.memory and instr.effects.memory.is_write)


def _place(source: Program, at: SourceOp | int) -> str:
    address, slot = (at, None) if isinstance(at, int) else (at.address, at.operation.slot)
    origin = source.listing and source.listing.origin_of(address, slot)
    return f"line {origin.span.line}" if origin else f"bundle {address}"
