"""Row formats and tensor layouts in XMEM."""

from __future__ import annotations

import math
import re
from dataclasses import replace

from ipu_lang.isa.formats.cr_words import qf_word
from ipu_lang.isa.values import LANES
from ipu_lang.project.schema import TEXT, Invalid, matching, wrong
from ipu_lang.records import record

Shape = tuple[int, ...]

FORMAT_PATTERN = "fp32|dynamic|e[1-7]|s[01]e[1-7]w[1-8]"


@record
class RowFormat:
    """Binary32, or one of the NX8 formats."""

    name: str
    sign: int = 1
    exponent: int = 0
    """Exponent bits of a static NX8 format, else 0."""
    width: int = 8

    @classmethod
    def named(cls, name: str) -> RowFormat:
        """Raises `ValueError` unless the name is `fp32`, `dynamic`, or like `e4` or `s0e3w6`."""
        if not re.fullmatch(FORMAT_PATTERN, name):
            raise wrong("fp32, dynamic, e1 to e7, or a format like s0e3w6", name)
        if name in ("fp32", "dynamic"):
            return cls(name)
        if name.startswith("e"):
            return cls(name, exponent=int(name[1]))
        sign, exponent, width = map(int, name[1::2])
        if sign + exponent > width:
            raise Invalid(f"cannot be `{name}`: its sign and exponent need more than {width} bits")
        return cls(name, sign, exponent, width)

    @property
    def is_nx8(self) -> bool:
        return self.name != "fp32"

    @property
    def mode(self) -> str:
        return "nx8" if self.is_nx8 else "fp32"

    @property
    def row_bytes(self) -> int:
        return LANES if self.is_nx8 else 4 * LANES

    @property
    def qf(self) -> int:
        """The QF word that selects the format; 0 for `fp32`."""
        dynamic = self.name == "dynamic"
        return qf_word(self.sign, self.exponent, self.width, dynamic) if self.is_nx8 else 0


FORMAT = replace(TEXT.then(RowFormat.named), schema=matching(FORMAT_PATTERN, "").schema)


@record
class Layout:
    """Which lane of which row holds each element. `ipu_emu.cases.tensor_layout` moves the data."""

    name: str = "plain"
    padding: int = 0
    """The border, in elements, of `tiled` and `halo_tiled`."""
    pad: float = 0.0
    """The value of the spare lanes of `plain`."""

    def rows(self, shape: Shape) -> int:
        """How many rows a tensor takes. Raises `ValueError` if its shape does not suit."""
        match self.name, shape:
            case "plain", _:
                return _plain_rows(shape)
            case "transposed", _:
                return _plain_rows(shape[::-1])
            case "channel_major", (*_, _, _, n) if n <= LANES:
                return _plain_rows(shape)
            case "chunk_interleaved", (c, h, w) if LANES % w == 0:
                return _plain_rows((c, h * w))
            case "tiled", (c, h, w) if self.tile_width > 0:
                return c * h * -(-w // self.tile_width)
            case "halo_tiled", (c, h, w) if self.tile_width > 0:
                return c * (h + 2 * self.padding) * -(-w // self.tile_width)
            case "tiled_guard", (c, *channel) if channel:
                return _plain_rows((c + 1, *channel))
            case "lane0_rows", _:
                return math.prod(shape)
            case "conv_weight_groups", (o, c, k, k2) if k == k2 and k * k <= LANES:
                return o * -(-c // (LANES // (k * k)))
        needs = _NEEDS[self.name]
        raise ValueError(f"the layout `{self.name}` needs {needs}, not the shape {list(shape)}")

    @property
    def tile_width(self) -> int:
        return LANES - 2 * self.padding if self.padding >= 0 else 0


_NEEDS = {
    "channel_major": "[.., g, k, n] with n at most 128",
    "chunk_interleaved": "[c, h, w] with w dividing 128",
    "tiled": "[c, h, w] and a `padding` from 0 to 63",
    "halo_tiled": "[c, h, w] and a `padding` from 0 to 63",
    "tiled_guard": "channels of at least one dimension",
    "conv_weight_groups": "[o, c, k, k] with k at most 11",
}


def _plain_rows(shape: Shape) -> int:
    *runs, length = shape or (1,)
    return math.prod(runs) * -(-length // LANES)
