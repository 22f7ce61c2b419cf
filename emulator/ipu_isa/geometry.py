"""The number of lanes, under the reference's name."""

from ipu_lang.isa.ops import LANES

__all__ = ["LANES"]
