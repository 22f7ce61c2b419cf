"""The rules that port a program from revision 2026.08 to 2026.10."""

from __future__ import annotations

import struct

from ipu_lang.isa.formats.cr_words import GROUP_COUNTS, ds_word, exact_constant, qf_word
from ipu_lang.isa.ops import LANES
from ipu_lang.isa.port_rules import (
    Conversion,
    Functions,
    Fusion,
    InexactError,
    ModeChange,
    PortRules,
)
from ipu_lang.isa.revisions.r2026_08 import DS_LAYOUT, FP8

_PADS = range(3)


def _old_fields(value: int) -> tuple[int, int, int]:
    valid, partition, pad = (packed.field.get(value) for packed in DS_LAYOUT)
    return min(valid, LANES), partition or 1, pad


def _masking(value: int, mode: str) -> list[int]:
    """A multiply reads only the groups and the pad. The best DS keeps the valid lanes too."""
    valid, groups, pad = _old_fields(value)
    if groups not in GROUP_COUNTS:
        reason = f"a DS cannot have its {groups} groups, which matter where a mask is shifted"
        raise InexactError(reason, _first_lanes(valid, 1, pad))
    same_lanes = _first_lanes(valid, groups, pad)
    return [*same_lanes, ds_word(LANES // groups, groups, pad, groups)]


def _first_lanes(count: int, groups: int, pad: int) -> list[int]:
    """The DS with these groups whose active lanes are the first `count`, if there is one."""
    size = LANES // groups
    if count <= size:
        return [ds_word(count, groups, pad, 1)]
    return [] if count % size else [ds_word(size, groups, pad, count // size)]


def _stored_lanes(value: int, mode: str) -> list[int]:
    valid = _old_fields(value)[0]
    return [w for groups in GROUP_COUNTS for pad in _PADS for w in _first_lanes(valid, groups, pad)]


def _reduced_lanes(value: int, mode: str) -> list[int]:
    """`AGG` reads the count of one group as the count of all lanes."""
    valid = _old_fields(value)[0]
    fitting = (groups for groups in GROUP_COUNTS if valid <= LANES // groups)
    return [ds_word(valid, groups, pad, 1) for groups in fitting for pad in _PADS]


def _factor(value: int, mode: str) -> list[int]:
    (number,) = struct.unpack("b", bytes([value & 0xFF]))
    if mode == "fp32":
        return list(struct.unpack("<I", struct.pack("<f", number)))
    word = exact_constant(number, exponent=1, sign=1)
    assert word is not None  # seven significant bits hold any signed byte
    return [word]


FACTOR = Conversion(
    "FACTOR", "its low byte as a binary32, or in nx8 as a constant", _factor, is_half=False
)
_REQUANTIZE = (
    "NX8 has other numbers and a store fills one row, not four, so give the case's files a "
    "`format`, and renew its constants, output pitch and expected results"
)

RULES = PortRules(
    "2026.08",
    "2026.10",
    renames={
        "LDR_MULT_REG": "LD.MULT",
        "LDR_CYCLIC_MULT_REG": "LD.MULT.CYCLIC",
        "LDR_MULT_MASK_REG": "LD.MASK",
        "INCR_MOD_POW2": "INC.MODP2",
        "BKPT": "HALT",
        **{branch: f"{branch}.S" for branch in ("BLT", "BGE", "BGT", "BLE")},
    },
    halt="HALT",
    copy="SET",
    replacements={"STR_ACC_REG": "ACTIVATE.QUANTIZE"},
    fusion=Fusion("ACTIVATE.QUANTIZE", "STR_POST_AAQ_REG", "ACTIVATE.QUANTIZE"),
    functions=Functions(
        "activation_fn",
        exact="ACTIVATE.EXACT",
        differences={
            "relu": "passes a NaN on, where it gave 0",
            "reciprocal": "gives 2^127 for 0, where it gave 0",
            "rsqrt": "gives NaN below 0 and 2^63.5 for 0, where it gave 0",
            "exp2": "faults on a lane above 0, and may differ in the last bit",
        },
        negligible=frozenset({"relu"}),
        generic="generic",
    ),
    operand_names={"table_id": "base", "table_offset": "offset"},
    conversions={
        ("mult", "ds"): Conversion("DS", "a DS with its groups and pad", _masking),
        ("aaq", "ds"): Conversion("DS", "a DS with its valid lanes", _stored_lanes),
        ("acc", "ds"): Conversion("DS", "a DS with its valid lanes", _reduced_lanes),
        ("mult", "src"): FACTOR,
        ("mult", "cr_idx"): FACTOR,
    },
    supplied={
        "activation_fn": "identity",
        "ds": Conversion(
            "ALL_LANES", "the DS of all lanes (0x1080)", lambda _, mode: _stored_lanes(LANES, mode)
        ),
        "qf": Conversion(
            "QF",
            "the QF in nx8 (0x0148 is e4)",
            lambda _, mode: [qf_word(sign=1, exponent=4, width=8, dynamic=0)],
            ignored_in=frozenset({"fp32"}),
        ),
    },
    modes={
        **dict.fromkeys(("int8", *(mode.name for mode in FP8)), ModeChange("nx8", _REQUANTIZE)),
        "int32": ModeChange(
            "fp32",
            "no mode has 32-bit integers: convert the case's data, and make it fp32",
            needs_decision=True,
        ),
    },
    dropped_options={
        "quantize_output": "fp32 always stores binary32 lanes: use nx8, or quantize on the host"
    },
    store_note=(
        "lanes beyond the DS are now stored as 0, where they kept an earlier activation's values; "
        "if they are padding, give the case an `expect` for the outputs that count"
    ),
)
