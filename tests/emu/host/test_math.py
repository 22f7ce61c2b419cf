import math

import ml_dtypes
import numpy as np
import pytest

from ipu_emu.ipu_math import (
    DType,
    dtype_one_byte,
    fp8_bytes_to_fp32,
    fp32_to_fp8_bytes,
    ipu_add,
    ipu_mult,
    ipu_sub,
)

CODES = bytes(range(256))
STANDARD = {DType.FP8_E4M3: ml_dtypes.float8_e4m3fn, DType.FP8_E5M2: ml_dtypes.float8_e5m2}


def awkward_floats(dtype):
    """Each value of a format, each tie, their neighbours, and seeded ones of every size."""
    values = fp8_bytes_to_fp32(CODES, dtype)
    ladder = np.unique(values[np.isfinite(values)]).astype(np.float64)
    ladder = np.append(ladder, 2 * ladder[-1] - ladder[-2])
    exact = np.float32([*ladder, *(ladder[1:] + ladder[:-1]) / 2, 0, np.inf, np.nan])
    seeded = np.random.default_rng(0).integers(0, 0x7F800000, 1000, np.uint32).view(np.float32)
    floats = np.concatenate([exact, np.nextafter(exact, 0), np.nextafter(exact, np.inf), seeded])
    return np.concatenate([floats, -floats])


def saturating_code(x, exponent_bits):
    """The encoding as the manual states it, one value at a time."""
    fraction_bits, bias = 7 - exponent_bits, 2 ** (exponent_bits - 1) - 1
    top, sign = (2**exponent_bits - 1 << fraction_bits) - 1, 0x80 * (math.copysign(1, x) < 0)
    if math.isnan(x):
        return top + 1 | 1
    if x == 0 or math.isinf(x):
        return sign + (top if x else 0)
    power = math.frexp(x)[1] - 1
    if power + bias <= 0:
        return sign + min(round(abs(x) * 2 ** (fraction_bits + bias - 1)), 2**fraction_bits - 1)
    fraction = round((abs(x) / 2**power - 1) * 2**fraction_bits)
    return sign + min((power + bias << fraction_bits) + fraction, top)


def test_dtype_members_have_their_names_and_codes_for_one():
    assert [DType(n).name for n in range(8)] == ["INT8", *(f"E{n}" for n in range(1, 8))]
    ones = [0x01, 0x20, 0x20, 0x30, 0x38, 0x3C, 0x3E, 0x3F, 0x38, 0x3C]
    assert [dtype_one_byte(dtype) for dtype in DType] == ones


@pytest.mark.parametrize(("dtype", "standard"), STANDARD.items())
def test_the_named_formats_are_those_of_ml_dtypes(dtype, standard):
    decoded = fp8_bytes_to_fp32(CODES, dtype)
    assert decoded.dtype == np.float32
    np.testing.assert_array_equal(decoded, np.frombuffer(CODES, standard).astype(np.float32))
    floats = awkward_floats(dtype)
    assert fp32_to_fp8_bytes(floats, dtype) == floats.astype(standard).tobytes()


@pytest.mark.parametrize(
    ("bits", "largest"), [*enumerate([1.96875, 3.9375, 15.5, 240, 57344, 3 * 2**30, 2**63], 1)]
)
def test_the_numbered_formats_saturate(bits, largest):
    assert np.nanmax(fp8_bytes_to_fp32(bytearray(CODES), DType(bits))) == largest
    floats = awkward_floats(bits)
    expected = [saturating_code(x, bits) for x in floats.tolist()]
    assert list(fp32_to_fp8_bytes(floats, DType(bits))) == expected


def test_values_are_rounded_to_binary32_first():
    assert fp32_to_fp8_bytes(np.float64([1.0625 + 1e-12, 1e300]), DType.FP8_E4M3) == b"\x38\x7f"


def test_int8_is_no_fp8():
    with pytest.raises(ValueError, match="INT8"):
        fp8_bytes_to_fp32(b"", DType.INT8)
    with pytest.raises(ValueError, match="INT8"):
        fp32_to_fp8_bytes(np.zeros(1), DType.INT8)


def test_products_are_exact():
    products = [ipu_mult(0x80, 0x80, 0), ipu_mult(np.uint8(0xFF), 3, DType.INT8)]
    products += [ipu_mult(0x7E, 0xFE, DType.FP8_E4M3), ipu_mult(0x7E, 0x7E, DType.E7)]
    assert [(type(p), p) for p in products] == [
        *[(int, 16384), (int, -3)],
        *[(float, -(448**2)), (float, 2**126)],
    ]
    assert math.isnan(ipu_mult(0x7E, 0x38, DType.E4))
    with pytest.raises(ValueError, match="8"):
        ipu_mult(1, 1, 8)


def test_only_integer_sums_wrap():
    assert ipu_add(2**31 - 1, np.int32(1), DType.INT8) == -(2**31)
    assert ipu_sub(-(2**31), 1, DType.INT8) == 2**31 - 1
    assert ipu_add(1.0, 2**-40, DType.E4) == 1 + 2**-40
    assert ipu_sub(1.0, 2**-40, DType.FP8_E5M2) == 1 - 2**-40
