"""The element types of the host API, and the machine modes that they stand for."""

from __future__ import annotations

from enum import IntEnum, StrEnum

from ipu_lang.isa import Revision


class DType(IntEnum):
    """`E1` to `E7` are 2026.08's FP8 formats, by exponent bits. The last two are 2026.03's."""

    INT8 = 0
    E1 = 1
    E2 = 2
    E3 = 3
    E4 = 4
    E5 = 5
    E6 = 6
    E7 = 7
    FP8_E4M3 = 0xE43
    FP8_E5M2 = 0xE52

    @property
    def mode(self) -> str:
        """The name of its mode, in a revision that has one for it."""
        return _MODES.get(self.name, f"fp8_{self.name}".lower())


_MODES = {
    "INT8": "int8",
    **dict.fromkeys(("E4", "FP8_E4M3"), "fp8_e4m3"),
    **dict.fromkeys(("E5", "FP8_E5M2"), "fp8_e5m2"),
}

CR_DTYPES = (DType.INT8, DType.FP8_E4M3, DType.FP8_E5M2)
"""By their code in the CR that holds the mode."""


class WideVectorArithmetic(StrEnum):
    FP32 = "fp32"
    INT32 = "int32"


def cr_code(value: int) -> int:
    """What a mode CR holds for a `DType`, or for the value of one. Other numbers are themselves."""
    if isinstance(value, DType) or value in CR_DTYPES:
        modes = [dtype.mode for dtype in CR_DTYPES]
        if DType(value).mode in modes:
            return modes.index(DType(value).mode)
    return int(value)


def narrow_mode(revision: Revision, dtype: DType) -> str:
    """`INT8`, which a state has unless told otherwise, is the default mode of any revision."""
    return revision.default_mode.name if dtype is DType.INT8 else dtype.mode


def native_dtype(revision: Revision, mode: str) -> DType | None:
    """The member that has the rules of one of a revision's modes, if any has."""
    return next((dtype for dtype in native_dtypes(revision) if dtype.mode == mode), None)


def native_dtypes(revision: Revision) -> tuple[DType, ...]:
    """The members that follow the revision's own rules for the mode of their name."""
    if revision.ocp_fp8:
        return CR_DTYPES
    return tuple(t for t in DType if t.mode in revision.modes and t not in CR_DTYPES[1:])
