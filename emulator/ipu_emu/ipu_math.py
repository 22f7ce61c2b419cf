"""The machine's arithmetic on single elements, and FP8 conversion, for expected values."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ipu_emu.engines.numpy.interpreter import evaluate
from ipu_emu.engines.state import State
from ipu_emu.host.dtypes import DType, native_dtypes
from ipu_lang.isa import HOST_DEFAULT, REVISIONS
from ipu_lang.isa.formats.fp8 import Fp8
from ipu_lang.isa.registers import Mode, Storage, contents
from ipu_lang.isa.values import LANES

__all__ = [
    "DType",
    "dtype_one_byte",
    "fp8_bytes_to_fp32",
    "fp32_to_fp8_bytes",
    "ipu_add",
    "ipu_mult",
    "ipu_sub",
]


def ipu_mult(a_byte: int, b_byte: int, dtype: int) -> Any:
    """The exact product of two codes: an `int` for `INT8`, else a `float`."""
    values = _values(dtype)
    return values[a_byte] * values[b_byte]


def ipu_add(a_word: Any, b_word: Any, dtype: int) -> Any:
    """The sum, wrapped to 32 bits for `INT8`, and otherwise not rounded."""
    if dtype:
        return a_word + b_word
    return (int(a_word) + int(b_word) + 0x8000_0000 & 0xFFFF_FFFF) - 0x8000_0000


def ipu_sub(a_word: Any, b_word: Any, dtype: int) -> Any:
    return a_word - b_word if dtype else ipu_add(a_word, -int(b_word), dtype)


def dtype_one_byte(dtype: int) -> int:
    return _values(dtype).index(1)


def fp8_bytes_to_fp32(raw: Any, dtype: int) -> NDArray[np.float32]:
    """Raises `ValueError` for `INT8`."""
    _format(dtype)
    return np.array(_values(dtype), np.float32)[np.frombuffer(bytes(raw), np.uint8)]


def fp32_to_fp8_bytes(fp32_values: ArrayLike, dtype: int) -> bytes:
    """Round to binary32, and then to FP8 by the rules of the type's revision."""
    format = _format(dtype)
    with np.errstate(all="ignore"):
        values = np.asarray(fp32_values, np.float32).reshape(-1)
        magnitude = np.nan_to_num(np.abs(values)).astype(np.float64)
    lowest, hidden = 1 - format.bias, 1 << format.fraction_bits
    subnormal = magnitude < 2.0**lowest
    exponent = np.where(subnormal, lowest, np.frexp(magnitude)[1] - 1)
    steps = np.ldexp(magnitude, format.fraction_bits - exponent)
    start = (exponent - lowest) * hidden
    sign = np.signbit(values) << 7
    if format == Fp8.saturating(format.exponent_bits):
        # It rounds the fraction alone, so with no fraction bits a tie goes down.
        normal = np.minimum(start + hidden + np.rint(steps - hidden), format.largest)
        codes = np.where(subnormal, np.minimum(np.rint(steps), hidden - 1), normal) + sign
        nan = np.full_like(sign, format.largest + 1 | 1)
    else:
        codes = np.minimum(start + np.rint(steps), format.largest + 1) + sign
        nan = (format.largest + 1 | hidden >> 1) + sign
    return np.where(np.isnan(values), nan, codes).astype(np.uint8).tobytes()


def _format(dtype: int) -> Fp8:
    format = _mode(dtype).decoder
    if not isinstance(format, Fp8):
        raise ValueError(f"{DType(dtype).name} is not an FP8 type")
    return format


def _mode(dtype: int) -> Mode:
    """From the first revision in which the type is the one that its mode stands for."""
    dtype = DType(dtype)
    return next(
        revision.modes[dtype.mode]
        for revision in REVISIONS.values()
        if dtype in native_dtypes(revision)
    )


@cache
def _values(dtype: int) -> tuple[Any, ...]:
    """What each of the 256 codes is worth."""
    mode = _mode(dtype)
    state, storage = State(REVISIONS[HOST_DEFAULT]), Storage("codes", mode.element, LANES)
    decoded = mode.decode(contents(storage))
    values = []
    for first in range(0, 256, LANES):
        state.buffer(storage)[:] = bytes(range(first, first + LANES))
        values += evaluate(state, [decoded])[0].tolist()
    return tuple(values)
