"""NaN-aware comparison, as a NaN's sign and payload depend on the host."""

from __future__ import annotations

import numpy as np

from ipu_emu.cases.data_files import Array
from ipu_emu.core.machine import Machine
from ipu_emu.core.source_locations import stores_at
from ipu_lang.isa.values import F32, LANES
from ipu_lang.project import Region

_STORED_NAN = np.float32(np.nan).view(np.uint32)


def in_elements(got: Array, want: Array, machine: Machine, region: Region) -> Array:
    """Mark the elements that are NaN in both arrays."""
    if region.dtype == "fp8" and not region.format:
        from ipu_emu.cases.fp8_files import values_of

        got = values_of(machine, region, got)
        want = values_of(machine, region, want)
    return np.asarray(np.isnan(got) & np.isnan(want))


def in_raw_bytes(got: Array, want: Array, address: int) -> Array:
    """Mark the bytes of each binary32 lane that is a stored NaN in `got` and any NaN in `want`.

    Other NaN patterns in `got` were not computed, and may be integers such as a mask.
    """
    start = min(-address % F32.size, got.size)
    lanes = slice(start, got.size - (got.size - start) % F32.size)
    both = (got[lanes].view("<u4") == _STORED_NAN) & np.isnan(want[lanes].view("<f4"))
    marks = np.zeros(got.size, bool)
    marks[lanes] = both.repeat(F32.size)
    return marks


def stores_floats(machine: Machine) -> bool:
    """Tell whether each store of the program writes binary32 lanes, and so no integers or codes."""
    if machine.mode.lane is not F32:
        return False
    if "quantize_output" in machine.revision.options and machine.setup.option("quantize_output"):
        return False
    stores = (write for at in range(len(machine.words)) for write in stores_at(machine, at))
    return all(write.count * write.storage.kind.size == LANES * F32.size for write in stores)
