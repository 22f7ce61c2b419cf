"""Softmax, LayerNorm and RMSNorm along the last axis, arranged so that NX8 loses little."""

from __future__ import annotations

from dataclasses import replace

from ipu_graph.ir.handle import Handle
from ipu_graph.ir.per_call_values import evaluate
from ipu_graph.staging.elementwise import Term, combine, lane_axis
from ipu_graph.staging.functions import LOG2E
from ipu_graph.staging.launching import Number, Placement
from ipu_graph.staging.operands import format_of
from ipu_graph.staging.reductions import along_lanes, bounding_mask
from ipu_graph.staging.remainders import remainder_of, stored_remainders, weight_remainders
from ipu_graph.staging.selection import copy
from ipu_lang.project import RowFormat

_UNSIGNED = "s0e2w8"
_POWERS = "s0e3w8"
"""With less range, the many small shares of a long row would round to zero."""
_STATISTIC = "e1"
"""A row with one number needs no range, and this format has the most fraction bits."""


def softmax(at: Placement, x: Handle, mask: Handle | None, scale: float) -> Handle:
    """The distance from the maximum is stored unsigned, so `exp2` never sees a positive lane."""
    x = copy(at.part("input"), x, None) if _lies_across(x) else x
    mask = bounding_mask(x, mask)
    top = along_lanes(at.part("maximum", _STATISTIC), x, maximum=True, mask=mask)
    distance = combine(at.part("distance", _UNSIGNED), Term(top), -Term(x), mask=mask)
    power = -Term(distance, scale * LOG2E)
    powers = combine(at.part("exp", _POWERS), power, function="exp2", mask=mask, pad="+inf")
    inverse = along_lanes(at.part("sum", _POWERS), powers, function="reciprocal")
    return combine(at, Term(powers, inverse))


def normalise(
    at: Placement,
    x: Handle,
    gain: Handle | None,
    bias: Handle | None,
    epsilon: float,
    *,
    centred: bool,
) -> Handle:
    """Compute `(x - mean) * gain / deviation + bias`, with x rounded only in the result.

    The factor `gain / deviation` is stored with its remainder.
    """
    x = copy(at.part("input"), x, None) if _lies_across(x) else x
    if gain is not None and not RowFormat.named(format_of(x)).sign:
        signed = at.part("signed input")  # the factor has its format, and may be negative
        x = copy(signed, x, signed.format)
    format, share = format_of(x), _reciprocal_of_length(x)
    mean, offsets = None, x
    if centred:
        mean = along_lanes(at.part("mean", format), x, factor=share)
        offsets = combine(at.part("centred"), Term(x), -Term(mean))
    squares = along_lanes(at.part("squares", "s0e1w8"), offsets, squares=True)
    variance = (Term(squares, share), Term(None, epsilon))
    inverse = combine(at.part("1 / deviation", _STATISTIC), *variance, function="rsqrt")
    factor = [Term(inverse)]
    if gain is not None:
        factor = [Term(g, inverse) for g in (gain, *weight_remainders(gain, format_of(inverse)))]
    high = combine(replace(at.part("factor", format), keep_remainder=True), *factor)
    low = remainder_of(high)
    assert low is not None
    terms = [Term(low, x), *(Term(high, part) for part in (*stored_remainders(x), x))]
    if mean is not None:
        terms.append(-Term(high, mean))
    if bias is not None:
        terms.append(Term(bias))
    return combine(at, *terms)


def _lies_across(x: Handle) -> bool:
    """Whether another axis than the last is along the lanes, which each pass would undo."""
    return lane_axis(x) not in (None, x.ndim - 1)


def _reciprocal_of_length(x: Handle) -> Number:
    bound = x.bounds[-1]
    if bound is None:
        return 1 / x.shape[-1]
    return lambda values: 1 / max(evaluate(bound, values), 1)
