"""The use and definition sets of one bundle."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache, reduce
from operator import or_

from ipu_lang.isa.effects import sees
from ipu_lang.isa.semantics import CACHED_BUNDLES, Read, Semantics, Setup, Write, scalar_semantics
from ipu_lang.records import record


@record(eq=False, slots=True)
class UseDef:
    """Each set has one bit for each of the smallest places, as in `Revision.register_set`."""

    meaning: Semantics
    """From `scalar_semantics`, so its vectors mean nothing."""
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
    revision, meaning = setup.revision, scalar_semantics(setup, word)
    written = {write: revision.register_set(write.place) for write in meaning.writes}
    # A write at a computed place is taken as partial, even where it happens to cover everything.
    whole = {w: s for w, s in written.items() if not w.partial and w.start.constant is not None}
    writes = reduce(or_, written.values(), 0)
    needs, incoming, outgoing = 0, {}, dict(written)
    for read in meaning.reads:
        needed = incoming[read] = revision.register_set(read.place)
        for write, registers in written.items() if needed & writes else ():
            if needed & registers and sees(revision, read, write):
                incoming.pop(read, None)
                outgoing.pop(write, None)
                needed &= ~whole.get(write, 0)
        needs |= needed
    replaces = reduce(or_, whole.values(), 0)
    lr_writes = tuple(write for write in written if write.storage.name == "lr")
    return UseDef(meaning, needs, writes, replaces, incoming, outgoing, lr_writes)
