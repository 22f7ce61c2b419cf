"""Detection of input data that the program would misread."""

from __future__ import annotations

import codecs
import inspect
import re
import warnings
from collections.abc import Collection
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from ipu_emu.core.machine_state import MachineState
from ipu_lang.isa.registers import Mode
from ipu_lang.isa.values import F32, LANES

SAMPLE_BYTES = 1 << 16
"""How much of a file's start `file_format` looks at."""

_MASK_BYTES = 128
_SIGNATURES = {
    rb"\x93NUMPY": "a NumPy array file, with its header",
    rb"PK\x03\x04": "a zip archive, such as an .npz or a PyTorch file",
    rb"\x1f\x8b\x08[\x00\x08].{4}[\x00\x02\x04]": "compressed with gzip",
    rb"\x89HDF\r\n": "an HDF5 file",
    rb"MATLAB \d": "a MATLAB file",
    rb"\x89PNG\r\n|\xff\xd8\xff[\xe0\xe1]..(JFIF|Exif)": "an image file",
    rb"\x80[\x04\x05]\x95.{4}\x00{4}|\x80[\x02\x03]c(numpy|torch)": "a pickle",
    rb'.{3}\x00{5}\{"': "a safetensors file",
    rb"version https://git-lfs": "a Git LFS pointer, not the file itself",
}
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")
_SEPARATORS = re.compile(r"""[\s,;"\[\]]+""")
_NUMBER = re.compile(r"[-+]?(\d*\.?\d+\.?(e[-+]?\d+)?|nan|inf)|(0x|[@:])?[\da-f]+", re.IGNORECASE)
_HEX_STRING = re.compile(r"(?=.*00)(?=.*[a-fA-F])([\da-f]{16,}|[\dA-F]{16,})")


class Problem(NamedTuple):
    cause: str
    remedy: str


def element_type(data: object) -> np.dtype[Any]:
    """Find the type of an array's or a buffer's elements. Anything else is a sequence of bytes."""
    if isinstance(data, np.ndarray | np.generic):
        return data.dtype
    with suppress(TypeError, ValueError, BufferError):
        buffer = memoryview(data)  # type: ignore[arg-type]
        if buffer.format != "c":
            return np.asarray(buffer).dtype
    return np.dtype(np.uint8)


def unreadable_type(dtype: np.dtype[Any], size: int) -> Problem | None:
    """Explain why no mode reads an array of this type and size in bytes, if none does."""
    if _is_bytes(dtype) or (dtype.kind == "u" and size == _MASK_BYTES):
        return None
    if dtype.name == "float32" or (dtype.kind in "iu" and dtype.itemsize <= 4):
        return None
    name = "structured arrays" if dtype.names else "strings" if dtype.kind in "SUT" else dtype.name
    remedy = "convert the array with astype()"
    if dtype.kind == "b":
        remedy += ", or a mask with numpy.packbits()"
    return Problem(f"no mode reads {name}", remedy)


def misread_input(machine: MachineState, dtype: str, size: int, all_types: Collection[str]) -> bool:
    """Tell whether an input of `size` bytes is neither elements of the mode, a mask nor sums.

    `all_types` has the type of each input of the run.
    """
    mode = machine.mode
    if _holds_elements(dtype, mode):
        return False
    if _holds_lanes(dtype, mode):
        # Floats alone were meant for another mode, or were not encoded.
        return mode.lane is F32 and not any(_holds_elements(other, mode) for other in all_types)
    if dtype.startswith("uint"):
        return size != _MASK_BYTES and not _loads_masks(machine)
    is_one_row = size <= LANES * mode.element.size
    return not (dtype.startswith("int") and is_one_row and _loads_masks(machine))


def misread_result(mode: Mode, dtype: str) -> bool:
    """Tell whether a mode never stores this type. Unsigned types stand for bit patterns."""
    return not (dtype == "int8" or dtype.startswith("uint") or _holds_lanes(dtype, mode))


def mode_reading(machine: MachineState, dtype: str) -> str | None:
    """Find the mode of the machine's revision whose elements have this type."""
    modes = machine.revision.modes.values()
    return next((mode.name for mode in modes if mode.element.value == dtype), None)


def file_format(start: bytes) -> Problem | None:
    """Recognise, from its first bytes, a file that is something other than raw data."""
    for signature, name in _SIGNATURES.items():
        if re.match(signature, start, re.DOTALL):
            return Problem(f"is {name}", "extract the array, and save that")
    if _is_text(start):
        remedy = "parse it, for example with `numpy.loadtxt` or `bytes.fromhex`, and save that"
        return Problem("is text", remedy)
    return None


def warn(problem: str) -> None:
    """Issue a `UserWarning` at the nearest caller outside this package."""
    frame = inspect.currentframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith("ipu_emu."):
        frame = frame.f_back
        level += 1
    warnings.warn(problem, stacklevel=level)


def warn_unless_raw(subject: object, data: bytes | bytearray) -> None:
    """Warn if bytes that are about to be loaded are text, or a file format."""
    if found := file_format(bytes(data[:SAMPLE_BYTES])):
        warn(f"{subject} {found.cause}, but it is read as raw bytes; {found.remedy} with tofile()")


def _is_text(start: bytes) -> bool:
    """Look for lines or numbers, since FP8 codes and int8 values may all be printable too."""
    is_utf16 = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = start.decode("utf-16" if is_utf16 else "utf-8-sig", "replace")
    words = [word for word in _SEPARATORS.split(text) if word]
    if _CONTROL.search(text) or len(set(text)) < 3 or not words:
        return False
    if len(text.encode("ascii", "ignore")) < 0.8 * len(text):
        return False
    numbers = sum(len(word) <= 512 and bool(_NUMBER.fullmatch(word)) for word in words)
    if text.endswith(("\n", "\r")):
        return True
    if len(text.splitlines()) > 2:
        return numbers >= 0.5 * len(words)
    if len(words) == 1:
        return bool(_HEX_STRING.fullmatch(text))
    return numbers >= 0.9 * len(words)


def _is_bytes(dtype: np.dtype[Any]) -> bool:
    is_opaque = dtype.name.startswith("void") and not dtype.names
    return is_opaque or dtype.name.startswith("float8")


def _holds_elements(dtype: str, mode: Mode) -> bool:
    if dtype.startswith("float8"):  # of `ml_dtypes`
        return mode.decoder is not None
    # Raw bytes may be anything.
    return dtype == "uint8" or _same_bits(dtype, mode.element.value)


def _holds_lanes(dtype: str, mode: Mode) -> bool:
    return _same_bits(dtype, mode.lane.value)


def _same_bits(dtype: str, kind: str) -> bool:
    return dtype in (kind, f"u{kind}")


def _loads_masks(machine: MachineState) -> bool:
    bundles = filter(None, map(machine.bundle, range(len(machine.words))))
    mask = machine.revision.pipeline.mask
    return any(write.storage.name == mask for bundle in bundles for write in bundle.writes)
