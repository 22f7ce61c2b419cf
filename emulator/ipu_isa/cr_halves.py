"""Packing the words that CRs hold. Each function raises `ValueError` for a field out of range."""

from __future__ import annotations

from ipu_emu.host.formats import Nx8Format
from ipu_lang.isa.formats import cr_words
from ipu_lang.isa.ops import LANES


def qf(format: Nx8Format) -> int:
    return cr_words.qf_word(format.sign, format.exp_format, format.num_bits, format.dynamic)


def ds(
    valid_elements: int = LANES,
    num_partitions: int = 1,
    valid_partitions: int | None = None,
    mask_type: int = 0,
) -> int:
    """`valid_elements` is for each partition. `mask_type` pads with 0, +infinity or -infinity."""
    if num_partitions not in cr_words.GROUP_COUNTS:
        raise ValueError(f"num_partitions must be 1, 2, 4 or 8, not {num_partitions}")
    valid = num_partitions if valid_partitions is None else valid_partitions
    return cr_words.ds_word(valid_elements, num_partitions, mask_type, valid)


def constant(value: int, scale: int, exp_format: int, sign: int = 1) -> int:
    """The CR that multiplies by the NX8 element whose byte is `value`."""
    return cr_words.constant_word(value, scale, exp_format, sign)


def pack_halves(low: int, high: int = 0) -> int:
    """Each half may be signed or not."""
    for half in (low, high):
        if not -(1 << 15) <= half < 1 << 16:
            raise ValueError(f"{half} does not fit in half of a CR")
    return cr_words.halves_word(low, high)
