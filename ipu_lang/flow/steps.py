"""One bundle, reduced to the sets of registers that dataflow works on."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache

from ipu_lang.isa import Revision
from ipu_lang.isa.cycle import Semantics, Setup, Write, semantics
from ipu_lang.isa.effects import bits, sees
from ipu_lang.isa.state import Place, Register


@dataclass(frozen=True, eq=False)
class Step:
    """Each set has one bit for each of the smallest places, as `register_set` gives them."""

    meaning: Semantics
    reads: int
    needs: int
    """Those of `reads` whose contents come from earlier bundles."""
    writes: int
    replaces: int
    """Those of `writes` in which nothing of the old contents survives."""
    lr_writes: tuple[Write, ...]


@lru_cache(maxsize=4096)
def step_of(setup: Setup, word: int) -> Step:
    revision, meaning = setup.revision, semantics(setup, word)
    # A write at a computed place is taken as partial, even where it happens to cover everything.
    whole = [w for w in meaning.writes if not w.partial and w.start.constant is not None]
    needs = 0
    for read in meaning.reads:
        supplied = register_set(revision, (w.place for w in whole if sees(revision, read, w)))
        needs |= register_set(revision, [read.place]) & ~supplied
    return Step(
        meaning,
        reads=register_set(revision, (read.place for read in meaning.reads)),
        needs=needs,
        writes=register_set(revision, (write.place for write in meaning.writes)),
        replaces=register_set(revision, (write.place for write in whole)),
        lr_writes=tuple(write for write in meaning.writes if write.storage.name == "lr"),
    )


def register_set(revision: Revision, places: Iterable[Place]) -> int:
    first_bits, found = _first_bits(revision), 0
    for place in places:
        found |= bits(place) << first_bits[place.register]
    return found


@cache
def _first_bits(revision: Revision) -> Mapping[Register, int]:
    first_bits, taken = {}, 0
    for register in revision.registers:
        first_bits[register] = taken
        taken += len(register.places)
    return first_bits
