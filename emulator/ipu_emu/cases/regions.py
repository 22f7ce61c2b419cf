"""Moving a region's data into XMEM and out of it."""

from __future__ import annotations

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from ipu_emu import layouts
from ipu_emu.cases.data_files import Array, is_array_file, read_file, refusal, write_file
from ipu_emu.machine import Machine
from ipu_lang.project import Region, RowFormat
from ipu_lang.project.rows import LANES


def store_region(machine: Machine, region: Region, data: Array | None = None) -> None:
    """Write the region's own data, or `data` in its place."""
    data = data_of(machine, region) if data is None else data
    region = described(machine, region, data)
    if not region.format:
        machine.write(region.address, data)
        return
    if region.held:
        if not np.isfinite(data).all():
            raise refusal(region, "it holds NaN or infinity, and a kernel's input must be finite")
        data = held(region, data)
    elements, meta = encoded(region, data)
    machine.write(region.address, elements)
    if meta is not None:
        _metadata(machine, region)[:] = meta


def read_region(machine: Machine, region: Region) -> Array:
    """What XMEM holds of a region. Its file gives the shape and type that it does not name."""
    region = described(machine, region)
    assert region.shape is not None
    data = machine.read(region.address, size_of(region))
    if not region.format:
        return np.frombuffer(data, np.dtype(region.dtype).newbyteorder("<")).reshape(region.shape)
    meta = _metadata(machine, region) if region.format.is_nx8 else None
    elements = np.frombuffer(data, "<f4" if meta is None else np.uint8).reshape(-1, LANES)
    return layouts.crop(decoded(region.format, elements, meta), region.shape, region.layout)


def save_region(machine: Machine, region: Region, path: Path) -> None:
    array = read_region(machine, region)
    as_named = region.dtype and not is_array_file(path)
    write_file(path, array.astype(np.dtype(region.dtype).newbyteorder("<")) if as_named else array)


def data_of(machine: Machine, region: Region) -> Array:
    if region.file:
        return read_file(region, len(machine.xmem))
    assert region.shape is not None
    if region.seed is not None:
        return layouts.seeded(region.seed, region.shape, region.range)
    return np.full(region.shape, region.fill or 0.0)


def described(machine: Machine, region: Region, data: Array | None = None) -> Region:
    """The region with its shape and type filled in, and known to lie in XMEM."""
    if data is None and (region.shape is None or not (region.dtype or region.format)):
        data = data_of(machine, region)
    if data is not None:
        dtype = region.dtype if region.format else data.dtype.name
        region = replace(region, shape=data.shape, dtype=dtype)
    size, end = size_of(region), len(machine.xmem)
    if region.format and region.format.is_nx8:
        if not machine.mode.scaled:
            raise refusal(region, f"its format is NX8, but the mode is `{machine.mode.name}`")
        end = machine.storage("xmem_meta").count * LANES
    if region.address + size > end:
        problem = f"its {size} bytes at {region.address:#x} would pass the end of XMEM, {end:#x}"
        raise refusal(region, problem)
    return region


def size_of(region: Region) -> int:
    """The bytes of XMEM that a `described` region covers."""
    assert region.shape is not None
    if not region.format:
        return math.prod(region.shape) * np.dtype(region.dtype).itemsize
    try:
        return region.layout.rows(region.shape) * region.format.row_bytes
    except ValueError as error:
        raise refusal(region, str(error)) from None


def held(region: Region, tensor: Array) -> Array:
    """A tensor as it would read back after being stored in the region's format."""
    assert region.format
    rows = decoded(region.format, *encoded(region, tensor))
    return layouts.crop(rows, tensor.shape, region.layout)


def encoded(region: Region, tensor: Array) -> tuple[Array, Array | None]:
    """The elements of each row, and in NX8 its metadata."""
    assert region.format
    rows = layouts.pack(tensor, region.layout)
    if not region.format.is_nx8:
        return rows.astype("<f4"), None
    if np.isnan(rows).any():
        raise refusal(region, "it holds NaN, which NX8 does not have")
    from ipu_emu import nx8

    return nx8.encode(rows, region.format.name)


def decoded(row_format: RowFormat, elements: Array, meta: Array | None) -> Array:
    if meta is None:
        return elements
    from ipu_emu import nx8

    return nx8.decode(elements, meta, row_format.name)


def _metadata(machine: Machine, region: Region) -> Array:
    """A live view."""
    table = machine.state.array(machine.storage("xmem_meta"))
    return table[region.address // LANES :][: size_of(region) // LANES]
