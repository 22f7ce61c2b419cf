"""Behaviour that the revisions have in common."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ipu_lang.isa.registers import Place, Register, register_file
from ipu_lang.isa.revision import Hazard
from ipu_lang.isa.semantics import Cycle, NoteKind
from ipu_lang.isa.values import (
    ALL_LANES,
    BOOL,
    FALSE,
    I32,
    LANE_INDEX,
    LANES,
    MASK,
    Number,
    Value,
    all_of,
    any_of,
    bitcast,
    blend,
    clamp,
    concat,
    const,
    convert,
    either,
    element,
    finite,
    greatest,
    is_nan,
    select,
    shared,
    shuffle,
    signed,
    splat,
    total,
)

LR = register_file("lr", 16, "A loop register: a counter, an index or an offset.")
R = Register("r", "A multiplier input of 128 elements.", "element", 2 * LANES, parts=("r0", "r1"))
R_CYCLIC = Register(
    "r_cyclic",
    "A ring of 512 elements. A multiply reads 128 of them, starting anywhere.",
    "element",
    4 * LANES,
)
MULT_RES = Register(
    "mult_res", "The latest 128 products. They stay until the next multiply.", "lane", LANES
)
R_ACC = Register("r_acc", "The accumulator: 128 lanes of 32 bits.", "lane", LANES)


def xmem(size: int) -> Register:
    return Register("xmem", f"Data memory, {size >> 20} MiB.", "element", size=size, memory=True)


def stored(value: Value) -> Value:
    """A value that is about to become plain bits, with every NaN given the same ones.

    Hosts and compilers disagree on a NaN's sign and payload, and engines must not.
    """
    if not value.kind.is_float:
        return value
    if not value.lanes:
        return select(is_nan(value), math.nan, value)
    return blend(value.eq(value), value, math.nan)


# ---- Multiplying


def masked(m: Cycle, products: Value, on: Value, pad: Number) -> Value:
    """The products of the lanes whose bit is set in `on`, and `pad` in the others."""
    lanes = bitcast(m.note(NoteKind.MASK, on), BOOL)
    return either(on.eq(ALL_LANES), products, select(lanes, products, pad))


@shared
def grouped_mask(mask: Value, shift: Value, groups: Value) -> Value:
    """A mask moved by at most three lanes, with no bit crossing from one group to the next."""
    firsts = const(1, MASK)
    for count in (2, 4, 8, 16):
        pattern = sum(1 << lane for lane in range(0, LANES, LANES // count))
        firsts = select(groups.eq(count), const(pattern, MASK), firsts)
    up, down = clamp(signed(shift), 0, 3), clamp(0 - signed(shift), 0, 3)
    edges = (firsts << (up + down)) - firsts
    return either(shift.eq(0), mask, ((mask << up) & ~edges) >> down)


def padding(m: Cycle, code: Value) -> Number:
    if not m.mode.lane.is_float:
        return 0
    infinity = select(code.eq(1), const(math.inf, m.mode.lane), -math.inf)
    return select(code.eq(0), 0, infinity)


# ---- Accumulating


def greater(held: Value, challenger: Value) -> Value:
    """`held` unless the challenger exceeds it: a NaN held stays, and so does a zero's sign."""
    return select(challenger > held, challenger, held)


def running_maximum(held: Value, lanes: Value) -> Value:
    """`greater`, applied to each lane in turn."""
    if lanes.kind.is_float:
        lanes = blend(lanes.eq(lanes), lanes, -math.inf)
    return greater(held, greatest(lanes))


def accumulate(m: Cycle, result: Value, *terms: Value) -> None:
    """Replace the accumulator with `result`, which is the rounded sum of `terms` if given."""
    m.write(R_ACC, result)
    flag_arithmetic(m, result, *terms)


def aggregate_sum(m: Cycle, lane: Value, count: Value, *, first: bool) -> None:
    exact = total(blend(LANE_INDEX < count, m.new(MULT_RES), 0))
    if not first:
        exact += convert(element(m.old(R_ACC), lane), exact.kind)
    result = convert(exact, m.mode.lane)
    m.write(R_ACC, result, at=m.note(NoteKind.LANE, lane))
    flag_arithmetic(m, result, exact)


def aggregate_max(m: Cycle, lane: Value, count: Value, *, first: bool) -> None:
    lowest = const(-(2**31)) if m.mode.lane is I32 else const(-math.inf, m.mode.lane)
    held = lowest if first else element(m.old(R_ACC), lane)
    result = running_maximum(held, blend(LANE_INDEX < count, m.new(MULT_RES), lowest))
    m.write(R_ACC, result, at=m.note(NoteKind.LANE, lane))
    flag_arithmetic(m, result)


def stride(m: Cycle, picked: Sequence[int], quarter: Place, hazard: Hazard) -> None:
    """Copy the `picked` products into the accumulator. Index 128 picks a zero."""
    products = m.new(MULT_RES)
    if LANES in picked:
        products = concat(products, splat(0, m.mode.lane))
    lanes = shuffle(products, picked)
    start = m.note(NoteKind.LANE, (m.new(quarter) & 3) * 32)
    message = f"{len(picked)} lanes from lane {{start}} on would pass the end of r_acc"
    m.require(start <= LANES - len(picked), hazard, message, start=start)
    m.write(R_ACC, lanes, at=start, listed_to_end=True)
    flag_arithmetic(m, lanes)


def reshape(
    m: Cycle, products: Value, sources: Sequence[Value], targets: Sequence[Value], skip: Value,
    hazard: Hazard,
) -> None:  # fmt: skip
    """Copy up to eight products to lanes of the accumulator. Each index is a byte of an LR."""
    m.require(skip <= 8, hazard, "cannot skip {skip} of 8 moves", skip=skip)
    for move in range(8):
        source, target = (pair[move // 4] >> 8 * (move % 4) & 0xFF for pair in (sources, targets))
        used = skip <= move
        message = f"move {move} goes from lane {{source}} to lane {{target}}; the last is 127"
        m.require(
            ~used | ((source | target) < LANES), hazard, message, source=source, target=target
        )
        m.write(R_ACC, element(products, source & 127), at=target & 127, when=used)


def flag_arithmetic(m: Cycle, result: Value, *terms: Value) -> None:
    """Raise the sticky flags for a result of the accumulator, in a revision that has them."""
    if not m.setup.revision.flags:
        return
    ordinary = all_of(finite(result))
    m.raise_flag("nan_result", either(ordinary, FALSE, any_of(is_nan(result))))
    if terms:
        overflowed = ~finite(result)
        for term in terms:
            overflowed &= finite(term)
        m.raise_flag("acc_overflow", either(ordinary, FALSE, any_of(overflowed)))
