"""Copying a case's regions into and out of XMEM."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ipu_emu.cases import tensor_layout
from ipu_emu.cases.data_files import Array, converted, is_array_file, read_file, refusal, write_file
from ipu_emu.core.machine import Machine
from ipu_lang.diagnostics import did_you_mean, quoted
from ipu_lang.isa import Revision
from ipu_lang.isa.values import LANES
from ipu_lang.project import Case, CaseError, Region, RowFormat

_PART_ELEMENTS = 1 << 18


def store_region(machine: Machine, region: Region, data: Array | None = None) -> None:
    """Write the region's own data, or `data` in its place."""
    if data is None and not (region.file or region.compute):
        described(machine, region)  # before so much is made that it could not fit
    data = data_of(machine, region) if data is None else data
    region = described(machine, region, data)
    if not region.format:
        machine.write(region.address, data, scratch=region.scratch)
        return
    if region.held and not np.isfinite(data).all():
        raise refusal(region, "it holds NaN or infinity, and a kernel's input must be finite")
    flat = data.reshape(-1)
    for part, span in parts(region):
        tensor = flat[span]
        elements, meta = encoded(part, held(part, tensor) if part.held else tensor)
        machine.write(part.address, elements, scratch=part.scratch)
        if meta is not None:
            _metadata(machine, part)[:] = meta


def read_region(machine: Machine, region: Region) -> Array:
    """What XMEM holds of a region. Its file gives the shape and type that it does not name."""
    region = described(machine, region)
    assert region.shape is not None
    if not region.format:
        data = machine.read(region.address, size_of(region))
        return np.frombuffer(data, element_type(region)).reshape(region.shape)
    flat = np.empty(math.prod(region.shape), np.float32)
    for part, span in parts(region):
        flat[span] = _read_rows(machine, part)
    return flat.reshape(region.shape)


def read_back(case: Case, revision: Revision, regions: Sequence[Region]) -> dict[str, Array]:
    """The numbers that XMEM holds in these regions when the case's program starts."""
    machine = Machine(revision, case.mode)
    if revision.mode_cr is not None and revision.mode_cr in case.cr:
        machine.set_cr(revision.mode_cr, case.cr[revision.mode_cr])
    for region in case.load if regions else ():
        store_region(machine, region)
    return {region.name: _numbers_in(machine, region) for region in regions}


def _numbers_in(machine: Machine, region: Region) -> Array:
    array = read_region(machine, region)
    if region.dtype != "fp8":
        return array
    from ipu_emu.cases.fp8_files import values_of

    return values_of(machine, region, array)


def _read_rows(machine: Machine, region: Region) -> Array:
    assert region.format and region.shape is not None
    data = machine.read(region.address, size_of(region))
    meta = _metadata(machine, region) if region.format.is_nx8 else None
    elements = np.frombuffer(data, "<f4" if meta is None else np.uint8).reshape(-1, LANES)
    return tensor_layout.crop(decoded(region.format, elements, meta), region.shape, region.layout)


def parts(region: Region) -> Iterator[tuple[Region, Array | slice]]:
    """Split a `described` region by address into small ones, each with its flat indices."""
    assert region.shape is not None
    if region.format:
        for block in tensor_layout.blocks(region.shape, region.layout):
            address = region.address + block.row * region.format.row_bytes
            shape = block.elements.shape
            yield replace(region, address=address, shape=shape, layout=block.layout), block.elements
        return
    count, size = math.prod(region.shape), element_type(region).itemsize
    for start in range(0, count, _PART_ELEMENTS):
        stop = min(start + _PART_ELEMENTS, count)
        part = replace(region, address=region.address + start * size, shape=(stop - start,))
        yield part, slice(start, stop)


def save_region(machine: Machine, region: Region, path: Path) -> None:
    array = (_numbers_in if is_array_file(path) else read_region)(machine, region)
    if region.dtype and not is_array_file(path):
        array = array.astype(element_type(region), copy=False)
    write_file(path, array)


def region_named(case: Case, name: str) -> Region:
    """Of an input and an output with one name, the output. Raises `CaseError`."""
    regions = {region.name: region for region in (*case.load, *case.expect, *case.unjudged)}
    if name not in regions:
        remedy = did_you_mean(name, regions) or f"it has {', '.join(regions) or 'none'}"
        raise CaseError(f"the case has no array {quoted(name)}; {remedy}")
    return regions[name]


def data_of(machine: Machine, region: Region) -> Array:
    if region.dtype == "fp8":
        from ipu_emu.cases.fp8_files import codes_of, read_codes

        if region.file:
            return read_codes(machine, region)
        return codes_of(machine, region, _made(replace(region, dtype="float32")))
    return read_file(region, len(machine.xmem)) if region.file else _made(region)


def _made(region: Region) -> Array:
    """The data of a region that has no file."""
    if region.compute:
        array = region.compute()
    elif region.seed is None:
        array = np.full(region.shape or (), region.fill or 0.0)
    elif region.format or element_type(region).kind == "f":
        array = tensor_layout.seeded(region.seed, region.shape or (), region.range)
    else:
        low, high = math.ceil(region.range[0]), math.floor(region.range[1])
        array = np.floor(tensor_layout.seeded(region.seed, region.shape or (), (low, high + 1)))
    try:
        return converted(array, region)
    except ValueError as error:
        raise refusal(region, *error.args) from None


def described(machine: Machine, region: Region, data: Array | None = None) -> Region:
    """The region with its shape and type filled in, and known to lie in XMEM."""
    if data is None and (region.shape is None or not (region.dtype or region.format)):
        data = data_of(machine, region)
    if data is not None:
        dtype = region.dtype if region.format or region.dtype == "fp8" else data.dtype.name
        region = replace(region, shape=data.shape, dtype=dtype)
    size, end = size_of(region), len(machine.xmem)
    if region.format and region.format.is_nx8:
        if not machine.mode.scaled:
            raise refusal(region, f"its format is NX8, but the mode is `{machine.mode.name}`")
        end = machine.storage("xmem_meta").count * LANES
    if region.address + size > end:
        problem = (
            f"its {size} bytes at {region.address:#x} would extend past the end of XMEM, {end:#x}"
        )
        raise refusal(region, problem)
    return region


def size_of(region: Region) -> int:
    """The bytes of XMEM that a `described` region covers."""
    assert region.shape is not None
    if not region.format:
        return math.prod(region.shape) * element_type(region).itemsize
    try:
        return region.layout.rows(region.shape) * region.format.row_bytes
    except ValueError as error:
        raise refusal(region, str(error)) from None


def element_type(region: Region) -> np.dtype[Any]:
    """How the elements of a region without a `format` lie in XMEM."""
    name = "uint8" if region.dtype in (None, "fp8") else region.dtype
    return np.dtype(name).newbyteorder("<")


def held(region: Region, tensor: Array) -> Array:
    """A tensor as it would read back after being stored in the region's format."""
    assert region.format
    rows = decoded(region.format, *encoded(region, tensor))
    return tensor_layout.crop(rows, tensor.shape, region.layout)


def encoded(region: Region, tensor: Array) -> tuple[Array, Array | None]:
    """The elements of each row, and in NX8 its metadata."""
    assert region.format
    rows = tensor_layout.pack(tensor, region.layout)
    if not region.format.is_nx8:
        return rows.astype("<f4"), None
    check_encodable(region, rows)
    from ipu_emu import nx8

    return nx8.encode(rows, region.format.name)


def check_encodable(region: Region, values: Array) -> None:
    if region.format and region.format.is_nx8 and np.isnan(values).any():
        raise refusal(region, "it holds NaN, which NX8 does not have")


def decoded(row_format: RowFormat, elements: Array, meta: Array | None) -> Array:
    if meta is None:
        return elements
    from ipu_emu import nx8

    return nx8.decode(elements, meta, row_format.name)


def _metadata(machine: Machine, region: Region) -> Array:
    """A live view."""
    table = machine.state.array(machine.storage("xmem_meta"))
    return table[region.address // LANES :][: size_of(region) // LANES]
