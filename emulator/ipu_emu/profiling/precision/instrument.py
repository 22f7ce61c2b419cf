"""Instrumentation that repeats a bundle's vector work on fp32 copies of the NX8 data.

Branches, addresses, masks and constants are the machine's own. A copied element that is NaN has no
fp32 value, as in a row that the host wrote, and a multiply then decodes the NX8 element.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, lru_cache

from ipu_emu.core.monitors import Added
from ipu_emu.core.scaled_rows import format_operand, metadata_reads
from ipu_emu.engines.lowering import Store
from ipu_lang.isa.ops import Op
from ipu_lang.isa.registers import Storage, contents
from ipu_lang.isa.rewriting import substitute
from ipu_lang.isa.semantics import Semantics, Setup, Write, semantics
from ipu_lang.isa.values import F32, INT, LANES, Value, const, element, is_nan, select

LOG_ENTRIES = 1024
LOGGED = Storage("hook:fp32:logged", INT, 1)
"""The number of stores in the log. A bundle that finds it full waits for the monitor."""
LOG_PLACES = Storage("hook:fp32:places", INT, LOG_ENTRIES * 3)
"""For each store: the bundle's address, the row and the QF."""
LOG_ROWS = Storage("hook:fp32:rows", F32, LOG_ENTRIES * 3 * LANES)
"""For each store: the row as it reads back, before its rounding, and in fp32."""


@cache
def copies(setup: Setup) -> Mapping[Storage, Storage]:
    """Map XMEM and each vector register to its fp32 copy."""
    rows = setup.revision.places["xmem_meta"].register.count
    held = (
        r.storage(setup.mode) for r in setup.revision.registers if r.holds in ("element", "lane")
    )
    return {s: Storage(f"hook:fp32:{s.name}", F32, min(s.count, rows * LANES)) for s in held}


@lru_cache(maxsize=4096)
def instrument(setup: Setup, word: int, address: int) -> Added:
    bundle, copy_of = semantics(setup, word), copies(setup)
    in_fp32 = {contents(s): contents(copy) for s, copy in copy_of.items() if s.kind is F32}
    in_fp32.update(_multiplier_inputs(setup, bundle))
    guards, stores = list[Value](), list[Store]()
    for write in bundle.writes:
        if write.storage.name == "xmem":
            unrounded = _unrounded(setup, word, write)
            exact = substitute(unrounded, in_fp32)
            guards.append(element(contents(LOGGED), 0) < LOG_ENTRIES)
            stores += _log_entry(setup, bundle, address, write, (unrounded, exact))
        elif write.storage not in copy_of:
            continue
        elif write.storage.kind is F32:
            exact = substitute(write.value, in_fp32)
        else:
            exact = _copied(write.value, copy_of)
        stores.append(Store(copy_of[write.storage], write.start, exact, write.when))
    return Added(tuple(guards), tuple(stores))


def _multiplier_inputs(setup: Setup, bundle: Semantics) -> Iterator[tuple[Value, Value]]:
    """Pair each decoding of NX8 elements, which interning lets us rebuild, with their copies."""
    scaling = setup.mode.scaling
    assert scaling
    for read in bundle.reads:
        register = read.place.register
        if register.holds == "element" and not register.memory:
            codes = read.window.value if read.window else read.value
            exact = _copied(codes, copies(setup))
            qf = format_operand(setup, bundle, read.slot)
            assert qf
            for meta in metadata_reads(bundle, read.slot):
                decoded = scaling.decode(codes, qf.word, meta)
                yield decoded, select(is_nan(exact), decoded, exact)


def _copied(codes: Value, copy_of: Mapping[Storage, Storage]) -> Value:
    """Move the copies of elements as `codes` moves the elements."""
    if codes.op is Op.STATE:
        return contents(copy_of[codes.attr])
    args = tuple(_copied(arg, copy_of) if arg.lanes else arg for arg in codes.args)
    return Value(codes.op, F32, codes.lanes, args, codes.attr)


def _unrounded(setup: Setup, word: int, store: Write) -> Value:
    """Build the row that a store encodes: what it stores in fp32, given the NX8 products."""
    revision = setup.revision
    fp32 = next(mode for mode in revision.modes.values() if mode.element is F32)
    wide, narrow = (semantics(replace(setup, mode=mode), word) for mode in (fp32, setup.mode))
    products = (
        [write.value for write in bundle.writes if write.place.name == revision.pipeline.products]
        for bundle in (wide, narrow)
    )
    row = next(write.value for write in wide.writes if write.slot is store.slot)
    return substitute(row, dict(zip(*products, strict=True)))


def _log_entry(
    setup: Setup, bundle: Semantics, address: int, store: Write, rows: tuple[Value, Value]
) -> Iterator[Store]:
    scaling, qf = setup.mode.scaling, format_operand(setup, bundle, store.slot)
    assert scaling and qf
    meta = next(write for write in bundle.writes if write.storage.name == "xmem_meta")
    entry = element(contents(LOGGED), 0)
    for index, number in enumerate((const(address), meta.start, qf.word)):
        yield Store(LOG_PLACES, entry * 3 + index, number)
    for index, row in enumerate((scaling.decode(store.value, qf.word, meta.value), *rows)):
        yield Store(LOG_ROWS, (entry * 3 + index) * LANES, row)
    yield Store(LOGGED, const(0), entry + 1)
