"""The dstructure of 2026.08: a CR that gives the valid elements, the partition and the pad."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

LR_CR_SCALAR_VALUE_MASK = 0xFFFF_FFFF
DEFAULT_VALID_ELEMENTS = 128


class Partition(IntEnum):
    P0 = 0
    P2 = 2
    P4 = 4
    P8 = 8
    P16 = 16


class PadMode(IntEnum):
    ZERO = 0
    POS_INF = 1
    NEG_INF = 2


@dataclass(frozen=True)
class DStructureConfig:
    """Unpacks as the pair `valid_elements, partition`."""

    valid_elements: int = DEFAULT_VALID_ELEMENTS
    partition: Partition = Partition.P0
    pad_mode: PadMode = PadMode.ZERO

    def __iter__(self) -> Iterator[int]:
        return iter((self.valid_elements, self.partition))

    def to_register_value(self) -> int:
        return encode_dstructure(**vars(self))


def encode_dstructure(
    *, valid_elements: int, partition: int = Partition.P0, pad_mode: int = PadMode.ZERO
) -> int:
    """Raises `ValueError` for a partition or a pad that does not exist."""
    return int(valid_elements) & 0xFF | Partition(partition) << 8 | PadMode(pad_mode) << 13


def decode_dstructure(value: int) -> DStructureConfig:
    return DStructureConfig(value & 0xFF, Partition(value >> 8 & 0x1F), PadMode(value >> 13 & 3))
