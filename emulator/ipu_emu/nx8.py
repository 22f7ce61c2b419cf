"""Floats to and from NX8, by the machine's own definition of the format.

A format is named `e1` to `e7`, `dynamic`, or like `s0e3w6`.
"""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ipu_emu.engines.row_function import RowFunction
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
    codes, meta = _encoding(format)(floats.reshape(-1, LANES))
    return Rows(codes.reshape(floats.shape), meta.astype(np.uint16).reshape(floats.shape[:-1]))


def decode(codes: ArrayLike, meta: ArrayLike, format: str = "e4") -> NDArray[np.float32]:
    """The values of rows of 128 codes, as a multiply would read them."""
    rows = Rows(_rows(np.asarray(codes, np.uint8)), np.asarray(meta, np.uint16))
    if rows.meta.shape != rows.codes.shape[:-1]:
        raise ValueError(
            f"codes of shape {rows.codes.shape} need metadata of shape {rows.codes.shape[:-1]}, "
            f"not {rows.meta.shape}"
        )
    (floats,) = _decoding(format)(rows.codes.reshape(-1, LANES), rows.meta.reshape(-1))
    return floats.reshape(rows.codes.shape)


def _rows(array: NDArray[Any]) -> NDArray[Any]:
    if array.shape[-1:] != (LANES,):
        raise ValueError(f"the last dimension must be {LANES}, but the shape is {array.shape}")
    return array


@cache
def _encoding(format: str) -> RowFunction:
    row = nx8.encode(contents(_FLOATS), LANE_INDEX >= 0, _qf(format))
    return RowFunction([_FLOATS], [row.codes, row.meta])


@cache
def _decoding(format: str) -> RowFunction:
    floats = nx8.decode(contents(_CODES), _qf(format), element(contents(_META), 0))
    return RowFunction([_CODES, _META], [floats])


def _qf(name: str) -> Value:
    try:
        if qf := RowFormat.named(name).qf:
            return const(qf)
    except ValueError:
        pass
    raise ValueError(f"{name!r} is not an NX8 format; choose e1 to e7, dynamic, or one like s0e3w6")
