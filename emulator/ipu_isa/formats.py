"""The machine's modes, under the reference's name.

`ipu_isa` is a namespace package, so a package of that name in a user's checkout always wins.
"""

from ipu_emu.host.formats import ElementFormat

__all__ = ["ElementFormat"]
