"""The NX8 format, under the reference's name."""

from ipu_emu.host.formats import Nx8Format

__all__ = ["Nx8Format"]
