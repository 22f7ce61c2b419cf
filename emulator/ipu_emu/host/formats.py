"""Number formats, as the types that the reference's hooks and benches use."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum


class ElementFormat(StrEnum):
    """The machine's mode."""

    NX8 = "nx8"
    FP32 = "fp32"


@dataclass(frozen=True)
class Nx8Format:
    """The fields of a QF."""

    sign: int
    exp_format: int
    num_bits: int
    dynamic: bool = False
