"""The dstructure: a CR that gives the valid elements, the partition and the pad."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum

from ipu_lang.isa import HOST_DEFAULT, revision_named
from ipu_lang.isa.operands import Packed, pack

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
    valid_groups: int | None = field(default=None, repr=False)
    """None if all groups are valid."""
    isa: str = field(default=HOST_DEFAULT, compare=False, repr=False)
    """The revision whose layout `to_register_value` uses."""

    def __iter__(self) -> Iterator[int]:
        return iter((self.valid_elements, self.partition))

    def to_register_value(self) -> int:
        return encode_dstructure(**vars(self))


def encode_dstructure(
    *,
    valid_elements: int,
    partition: int = Partition.P0,
    pad_mode: int = PadMode.ZERO,
    valid_groups: int | None = None,
    isa: str = HOST_DEFAULT,
) -> int:
    """Encode a CR's value. Raises `ValueError` for a dstructure that the revision does not have.

    Where a revision counts valid elements in each group, 128 stands for all of a group.
    """
    layout = _layout(isa)
    valid, partition, pad = int(valid_elements), Partition(partition), PadMode(pad_mode)
    if "valid_groups" not in layout:
        if valid_groups is not None:
            raise ValueError(f"a dstructure has no valid_groups in revision {isa}")
        valid %= 1 << layout["valid_elements"].field.width
        return pack(layout.values(), valid_elements=valid, partition=partition, pad=pad)

    groups, choices = int(partition) or 1, layout["groups"].meanings
    if str(groups) not in choices:
        raise ValueError(f"partition must be at most {choices[-1]} in revision {isa}, not {groups}")
    group_size = DEFAULT_VALID_ELEMENTS // groups
    if valid == DEFAULT_VALID_ELEMENTS:
        valid = group_size
    if not 0 <= valid <= group_size:
        raise ValueError(
            f"valid_elements counts within a group in revision {isa}, "
            f"so it must be from 0 to {group_size}, not {valid}"
        )
    valid_groups = groups if valid_groups is None else int(valid_groups)
    if not 1 <= valid_groups <= groups:
        raise ValueError(f"valid_groups must be from 1 to {groups}, not {valid_groups}")
    return pack(
        layout.values(),
        valid_elements=valid,
        groups=choices.index(str(groups)),
        pad=pad,
        valid_groups=valid_groups,
    )


def decode_dstructure(value: int, *, isa: str = HOST_DEFAULT) -> DStructureConfig:
    """Decode a CR's value. Raises `ValueError` for a partition or a pad that does not exist."""
    layout = _layout(isa)
    fields = {key: packed.field.get(int(value)) for key, packed in layout.items()}
    valid, pad = fields["valid_elements"], PadMode(fields["pad"])
    if "valid_groups" not in layout:
        return DStructureConfig(valid, Partition(fields["partition"]), pad, isa=isa)

    groups = int(layout["groups"].meanings[fields["groups"]])
    partition = Partition.P0 if groups == 1 else Partition(groups)
    valid_groups = None if fields["valid_groups"] == groups else fields["valid_groups"]
    return DStructureConfig(valid, partition, pad, valid_groups, isa)


def _layout(isa: str) -> dict[str, Packed]:
    layout = revision_named(isa).packed.get("ds")
    if layout is None:
        raise ValueError(f"revision {isa} has no dstructure")
    return {packed.key: packed for packed in layout}
