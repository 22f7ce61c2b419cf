"""Floats to and from NX8, by the machine's own definition of the format.

A format is named `e1` to `e7`, `dynamic`, or like `s0e3w6`.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ipu_emu.engines.numpy.interpreter import evaluate
from ipu_emu.engines.state import State
from ipu_lang.isa import HOST_DEFAULT, REVISIONS
from ipu_lang.isa.formats import nx8
from ipu_lang.isa.registers import Storage, contents
from ipu_lang.isa.values import F32, LANE_INDEX, LANES, U8, U16, Value, const, element
from ipu_lang.project import RowFormat

_FLOATS = Storage("floats", F32, LANES)
_CODES = Storage("codes", U8, LANES)
_META = Storage("meta", U16, 1)


class Rows(NamedTuple):
    codes: NDArray[np.uint8]
    """`[..., 128]`: what XMEM holds."""
    meta: NDArray[np.uint16]
    """`[...]`: the metadata of each row."""


def encode(values: ArrayLike, format: str = "e4") -> Rows:
    """Quantize rows of 128 floats, as a store would. Raises `ValueError` for a NaN."""
    with np.errstate(over="ignore"):
        floats = _rows(np.asarray(values, np.float32))
    if np.isnan(floats).any():
        raise ValueError(f"element {np.argwhere(np.isnan(floats))[0].tolist()} is NaN")
    rows = Rows(np.empty(floats.shape, np.uint8), np.empty(floats.shape[:-1], np.uint16))
    for row, results in _each_row(_encoding(format), {_FLOATS: floats}):
        rows.codes[row], rows.meta[row] = results
    return rows


def decode(codes: ArrayLike, meta: ArrayLike, format: str = "e4") -> NDArray[np.float32]:
    """The values of rows of 128 codes, as a multiply would read them."""
    rows = Rows(_rows(np.asarray(codes, np.uint8)), np.asarray(meta, np.uint16))
    if rows.meta.shape != rows.codes.shape[:-1]:
        raise ValueError(
            f"codes of shape {rows.codes.shape} need metadata of shape {rows.codes.shape[:-1]}, "
            f"not {rows.meta.shape}"
        )
    floats = np.empty(rows.codes.shape, np.float32)
    for row, results in _each_row(_decoding(format), {_CODES: rows.codes, _META: rows.meta}):
        floats[row] = results[0]
    return floats


def _rows(array: NDArray[Any]) -> NDArray[Any]:
    if array.shape[-1:] != (LANES,):
        raise ValueError(f"the last dimension must be {LANES}, but the shape is {array.shape}")
    return array


def _each_row(
    values: tuple[Value, ...], inputs: Mapping[Storage, NDArray[Any]]
) -> Iterator[tuple[tuple[int, ...], list[Any]]]:
    state = State(REVISIONS[HOST_DEFAULT])
    for row in np.ndindex(next(iter(inputs.values())).shape[:-1]):
        for storage, array in inputs.items():
            state.array(storage)[:] = array[row]
        yield row, evaluate(state, values)


@cache
def _encoding(format: str) -> tuple[Value, ...]:
    row = nx8.encode(contents(_FLOATS), LANE_INDEX >= 0, _format(format))
    return row.codes, row.meta


@cache
def _decoding(format: str) -> tuple[Value, ...]:
    return (nx8.decode(contents(_CODES), _format(format), element(contents(_META), 0)),)


def _format(name: str) -> nx8.Format:
    try:
        if qf := RowFormat.named(name).qf:
            return nx8.Format.of(const(qf))
    except ValueError:
        pass
    raise ValueError(f"{name!r} is not an NX8 format; choose e1 to e7, dynamic, or one like s0e3w6")
