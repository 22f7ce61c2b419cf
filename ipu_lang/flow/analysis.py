"""`Flow`: the lazily computed dataflow facts of one listing."""

from __future__ import annotations

from collections.abc import Collection, Container, Iterator, Mapping
from functools import cached_property, reduce
from operator import or_

from ipu_lang.assembler.listing import Listing
from ipu_lang.flow import constants
from ipu_lang.flow.cfg import Cfg, members
from ipu_lang.flow.constants import Constants
from ipu_lang.flow.loops import NaturalLoop, Pass, find_loops, longest_pass
from ipu_lang.flow.reaching_writes import ReachingWrites
from ipu_lang.flow.use_def import use_def_of
from ipu_lang.isa.effects import overlap
from ipu_lang.isa.registers import Place
from ipu_lang.isa.revision import Slot
from ipu_lang.isa.semantics import Setup


class Flow:
    """Registers are followed in the default mode. Instructions with errors are left out."""

    def __init__(self, listing: Listing) -> None:
        # The listing keeps its flow, so keeping the listing would leave both to the collector.
        self._bundles, self.revision = listing.bundles, listing.revision
        setup = Setup(self.revision, self.revision.default_mode)
        self.steps = [use_def_of(setup, bundle.word) for bundle in listing.bundles]
        self.at_entry = Constants.at_entry(self.revision)
        self._sources: dict[Place, ReachingWrites] = {}
        self._writers: dict[int, frozenset[int]] = {}

    @staticmethod
    def of(listing: Listing) -> Flow:
        """The flow that all who ask about this listing share."""
        # Kept on the listing, as a cached property would be, so that it goes when that does.
        kept = vars(listing)
        flow: Flow = kept.get("flow") or kept.setdefault("flow", Flow(listing))
        return flow

    def register_set(self, *places: Place | str) -> int:
        """Places, or their names, as a set of bits like those of a `UseDef`."""
        found = (self.revision.places[p] if isinstance(p, str) else p for p in places)
        return reduce(or_, map(self.revision.register_set, found), 0)

    # ---- Paths

    @cached_property
    def graph(self) -> Cfg:
        return Cfg([self.at_entry.targets(step, at) for at, step in enumerate(self.steps)])

    @cached_property
    def reachable(self) -> frozenset[int]:
        """The bundles that some path from entry leads to."""
        size = len(self.steps)
        arrives = self.graph.forward([int(at == 0) for at in range(size)], [0] * size)
        return frozenset(at for at in range(size) if arrives[at] or at == 0)

    @cached_property
    def loops(self) -> tuple[NaturalLoop, ...]:
        return find_loops(self.graph)

    def longest_pass(self, loop: NaturalLoop) -> Pass:
        return longest_pass(self.graph, loop, self.writers(self.revision.pipeline.products))

    def reached_before(self, stops: Container[int]) -> Collection[int]:
        """The bundles that can run with none of `stops` before them, as far as constants tell."""
        return constants.up_to(self.revision, self.steps, stops)

    def is_unavoidable(self, address: int) -> bool:
        """Whether no run can end without passing a bundle."""
        others = (at for at in self.reached_before({address}) if at != address)
        return all(len(self.graph.successors[at]) == len(self.graph.targets[at]) for at in others)

    @cached_property
    def constants(self) -> Mapping[int, Constants]:
        """By address. A bundle that they prove never to run is missing."""
        return constants.on_every_path(self.revision, self.steps)

    def first_pass(self, loop: NaturalLoop) -> Iterator[tuple[int, Constants]]:
        """The bundles that must run on entering a loop, where more is known then than usual."""
        if self.graph.has_computed_branch or loop.header not in self.constants:
            return
        address, known, ahead = loop.header, self._on_entering(loop), loop.bits
        while known and address in self.constants and ahead >> address & 1:
            ahead ^= 1 << address
            if known != self.constants[address]:
                yield address, known
            target, *others = known.targets(self.steps[address], address)
            if others or target is None:
                return
            address, known = target, known.after(self.steps[address])

    def _on_entering(self, loop: NaturalLoop) -> Constants | None:
        known = self.at_entry if loop.header == 0 else None
        for at in members(self.graph.predecessor_bits[loop.header] & ~loop.bits):
            if at in self.constants:
                arriving = self.constants[at].after(self.steps[at])
                known = known.joined(arriving) if known else arriving
                if known == self.constants[loop.header]:
                    break
        return known

    # ---- Values

    def writers(self, *places: Place | str) -> frozenset[int]:
        """The bundles that write any part of these places."""
        wanted = self.register_set(*places)
        if wanted not in self._writers:
            found = (at for at, step in enumerate(self.steps) if step.writes & wanted)
            self._writers[wanted] = frozenset(found)
        return self._writers[wanted]

    @cached_property
    def written_before(self) -> list[int]:
        """For each bundle, the registers that a bundle before it writes, on at least one path."""
        return self.graph.forward([step.writes for step in self.steps], [0] * len(self.steps))

    @cached_property
    def live_out(self) -> list[int]:
        """For each bundle, the registers whose contents a later one reads, on at least one path."""
        return self.graph.backward([s.needs for s in self.steps], [s.replaces for s in self.steps])

    def sources_of(
        self, address: int, register_name: str, slot: Slot | None = None
    ) -> tuple[int, ...]:
        """The bundles whose write the one at `address` may get when it reads a register.

        That includes itself, where it reads the new value or is in a loop. `slot` narrows the
        question to one instruction.
        """
        found, step = 0, self.steps[address]
        for place in self.revision.places[register_name.partition(".")[0]].parts:
            if place not in self._sources:
                self._sources[place] = ReachingWrites(place, self.graph, self.steps, self.constants)
            reads = (r for r in step.meaning.reads if overlap(r.place, place))
            own = [read not in step.incoming for read in reads if slot in (None, read.slot)]
            for supplied in set(own or [False]):
                found |= self._sources[place].at(address, supplied=supplied)
        return tuple(members(found))

    @cached_property
    def free_registers(self) -> tuple[str, ...]:
        """The LRs and then the CRs that no instruction names, less the CRs that are spoken for."""
        operations = (e.operation for b in self._bundles for e in b.entries if e.operation)
        distinct = {(o.instruction, o.codes): o for o in operations}.values()
        named = (m for operation in distinct for m in operation.meanings if isinstance(m, Place))
        taken, revision = self.register_set(*set(named)), self.revision
        reserved = {*revision.fixed_crs, revision.mode_cr}
        crs = (cr for cr in revision.places["cr"].parts if cr.start not in reserved)
        candidates = (*revision.places["lr"].parts, *crs)
        return tuple(place.name for place in candidates if not self.register_set(place) & taken)
