"""`Target`: the revision and the number format that a graph is compiled for."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

from ipu_lang.isa import REVISIONS, Revision, revision_named
from ipu_lang.project import RowFormat

FP32, NX8 = "fp32", "nx8"
USUAL_FORMAT = "dynamic"
"""Both factors of a multiply share one format, and this one suits each row of either."""


@dataclass(frozen=True)
class Target:
    revision: Revision
    format: str | None
    """`fp32`, `nx8` or one NX8 format. None where a tensor's dtype sets the mode."""

    @property
    def is_staged(self) -> bool:
        """Whether tensors are kept as rows off the tiles, and copied in for each launch."""
        return self.format is not None

    @property
    def mode(self) -> str:
        return FP32 if self.format == FP32 else NX8

    @property
    def rows(self) -> int:
        """The rows that a launch may use: those of NX8, so that both modes take the same cycles."""
        return self.revision.places["xmem_meta"].register.count

    @property
    def row_bytes(self) -> int:
        """The size of a row in XMEM, without its metadata."""
        return RowFormat.named(self.storage()).row_bytes

    @property
    def has_one_format(self) -> bool:
        """Whether the device names the NX8 format of its tensors."""
        return self.format not in (None, FP32, NX8)

    def nx8_format(self, chosen: str | None = None) -> str:
        """Pick the format of a tensor, given the one that was asked for, if any.

        Lowering uses it in fp32 too, so that both modes convert the same tensors.
        """
        return chosen or (str(self.format) if self.has_one_format else USUAL_FORMAT)

    def storage(self, chosen: str | None = None) -> str:
        """The format in which such a tensor is stored."""
        return FP32 if self.format == FP32 else self.nx8_format(chosen)


@cache
def target_for(isa: str, format: str | None) -> Target:
    """Raises `ValueError` unless graphs run on that revision, in that format."""
    revision = revision_named(isa)
    if not revision.dialect.vertices:
        known = " and ".join(sorted(name for name, r in REVISIONS.items() if r.dialect.vertices))
        raise ValueError(f"graphs run on the revisions {known}, not on {isa}")
    if NX8 in revision.modes:
        return Target(revision, NX8 if format is None else check_format(format, (FP32, NX8)))
    if format is not None:
        raise ValueError(f"revision {isa} has no format {format!r}; {needs_nx8('a format')}")
    return Target(revision, None)


def check_format(name: str, others: tuple[str, ...] = ()) -> str:
    """Raises `ValueError` unless it names an NX8 format, or is among `others`."""
    try:
        if name in others or RowFormat.named(name).is_nx8:
            return name
    except (TypeError, ValueError):
        pass
    choices = ", ".join([*others, "e1 to e7", "dynamic"])
    raise ValueError(f"unknown format {name!r}; choose {choices}, or one like s0e3w8")


def needs_nx8(feature: str) -> str:
    isa = next(name for name, revision in REVISIONS.items() if NX8 in revision.modes)
    return f'{feature} needs IpuDevice(isa="{isa}")'
