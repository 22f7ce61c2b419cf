"""The use and definition sets of one bundle."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache, reduce
from operator import or_

from ipu_lang.isa import Revision
from ipu_lang.isa.effects import bits, sees
from ipu_lang.isa.registers import Place
from ipu_lang.isa.semantics import CACHED_BUNDLES, Read, Semantics, Setup, Write, semantics


@dataclass(frozen=True, eq=False)
class UseDef:
    """Each set has one bit for each of the smallest places, as `register_set` gives them."""

    meaning: Semantics
    needs: int
    """What it reads of earlier bundles' writes."""
    writes: int
    replaces: int
    """Those of `writes` in which nothing of the old contents survives."""
    incoming: Mapping[Read, int]
    """The reads that no write in the bundle supplies, with the registers of each."""
    outgoing: Mapping[Write, int]
    """The writes that no read in the bundle sees, likewise."""
    lr_writes: tuple[Write, ...]


@lru_cache(maxsize=CACHED_BUNDLES)
def use_def_of(setup: Setup, word: int) -> UseDef:
    revision, meaning = setup.revision, semantics(setup, word)
    incoming = {read: register_set(revision, read.place) for read in meaning.reads}
    written = {write: register_set(revision, write.place) for write in meaning.writes}
    # A write at a computed place is taken as partial, even where it happens to cover everything.
    whole = {w: s for w, s in written.items() if not w.partial and w.start.constant is not None}
    needed, outgoing = dict(incoming), dict(written)
    new_reads = [read for read in meaning.reads if read.timing == "new"]
    for write, registers in written.items():
        for read in new_reads:
            if needed[read] & registers and sees(revision, read, write):
                incoming.pop(read, None)
                outgoing.pop(write, None)
                needed[read] &= ~whole.get(write, 0)
    return UseDef(
        meaning,
        needs=reduce(or_, needed.values(), 0),
        writes=reduce(or_, written.values(), 0),
        replaces=reduce(or_, whole.values(), 0),
        incoming=incoming,
        outgoing=outgoing,
        lr_writes=tuple(write for write in written if write.storage.name == "lr"),
    )


@cache
def register_set(revision: Revision, place: Place) -> int:
    earlier = revision.registers[: revision.registers.index(place.register)]
    return bits(place) << sum(len(register.places) for register in earlier)
