"""Conversion of a case's data files to FP8 codes."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ipu_emu.cases.data_files import Array, is_array_file, read_file, refusal
from ipu_emu.core.machine import Machine
from ipu_emu.host.dtypes import DType, native_dtype
from ipu_emu.ipu_math import fp8_bytes_to_fp32, fp32_to_fp8_bytes
from ipu_lang.project import Region


def read_codes(machine: Machine, region: Region) -> Array:
    """An array's numbers are rounded to the format. Raw bytes are codes already."""
    assert region.file
    _format(machine, region)
    if not is_array_file(region.file):
        return read_file(replace(region, dtype="uint8"), len(machine.xmem))
    return codes_of(machine, region, read_file(replace(region, dtype="float32"), len(machine.xmem)))


def codes_of(machine: Machine, region: Region, values: Array) -> Array:
    mode, dtype = machine.mode.name, _format(machine, region)
    every_value = fp8_bytes_to_fp32(bytes(range(256)), dtype)
    largest = every_value[np.isfinite(every_value)].max()
    if (beyond := np.isfinite(values) & (np.abs(values) > largest)).any():
        index = np.argwhere(beyond)[0].tolist()
        problem = f"element {index} is {values[tuple(index)]:g}, and `{mode}` ends at {largest:g}"
        raise refusal(region, problem, "scale the data, or clip it")
    return np.frombuffer(fp32_to_fp8_bytes(values, dtype), np.uint8).reshape(values.shape)


def values_of(machine: Machine, region: Region, codes: Array) -> Array:
    return fp8_bytes_to_fp32(codes.tobytes(), _format(machine, region)).reshape(codes.shape)


def _format(machine: Machine, region: Region) -> DType:
    dtype = native_dtype(machine.revision, machine.mode.name)
    if dtype is None or dtype is DType.INT8:
        raise refusal(region, f"its dtype is `fp8`, but the mode is `{machine.mode.name}`")
    return dtype
