"""Reading and writing the data files of a case."""

from __future__ import annotations

import io
import math
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ipu_lang.diagnostics import Diagnostic, DiagnosticError
from ipu_lang.files import replacing
from ipu_lang.project import Region
from ipu_lang.source import NOWHERE

Array = NDArray[Any]

_MAGIC = np.lib.format.MAGIC_PREFIX
_WIDEST = 8
"""The bytes of a file for each byte of XMEM, at most: binary64 stored as NX8."""
_GENERATORS = ("prepare*.py", "generate*.py", "gen.py", "gen_*.py", "make_*.py")
_OTHER_FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".json"), "text"),
    **dict.fromkeys((".npz", ".mat", ".h5", ".safetensors", ".xlsx"), "a collection of arrays"),
    **dict.fromkeys((".pt", ".pth", ".pkl"), "pickled objects"),
}


def read_file(region: Region, xmem_size: int) -> Array:
    """Little-endian, and of a type that XMEM can hold unless the region has a `format`."""
    assert region.file
    check_suffix(region)
    try:
        if is_array_file(region.file):
            array = read_array(region.file, _WIDEST * xmem_size)
        else:
            array = _read_raw(region.file, region, _WIDEST * xmem_size)
        if not array.size:
            raise ValueError("it is empty")
        return converted(array, region)
    except OSError as error:
        remedy = generator_hint(region) if isinstance(error, FileNotFoundError) else ""
        raise refusal(region, error.strerror or str(error), remedy) from None
    except ValueError as error:
        raise refusal(region, *error.args) from None


def write_file(path: Path, array: Array) -> None:
    array = np.asarray(array, order="C")
    with replacing(path) as file:
        if is_array_file(path):  # `numpy.save` cannot write to a pipe
            header = np.lib.format.header_data_from_array_1_0(array)
            np.lib.format.write_array_header_1_0(file, header)
        file.write(array.reshape(-1).view(np.uint8).data)


def stored_array(path: Path) -> tuple[str, int]:
    """Read an array's type and size in bytes from its header. Raises `OSError` or `ValueError`."""
    with path.open("rb") as file:
        shape, _, dtype = _read_header(file)
    return dtype.name, math.prod(shape) * dtype.itemsize


def check_suffix(region: Region) -> None:
    """Taken as raw bytes, a file of another format would give plausible rubbish."""
    assert region.file
    if kind := _OTHER_FORMATS.get(region.file.suffix.lower()):
        remedy = "use an .npy array, as `numpy.save` writes it, or raw bytes in a .bin"
        raise refusal(region, f"its suffix means {kind}, which XMEM does not hold", remedy)


def generator_hint(region: Region) -> str:
    """Name the script beside a case's configuration file that may write a missing file."""
    configuration = region.span.source.path if region.span else None
    if configuration is None:
        return ""
    for pattern in _GENERATORS:
        for script in sorted(configuration.parent.glob(pattern)):
            return f"`{script.name}`, beside {configuration.name}, may generate it: run that first"
    return ""


def is_array_file(path: Path) -> bool:
    return path.suffix.lower() == ".npy"


def is_raw_bytes(region: Region) -> bool:
    """Tell whether neither a region nor its file names an element type."""
    return bool(region.file and not (is_array_file(region.file) or region.dtype or region.format))


def refusal(region: Region, problem: str, remedy: str = "") -> DiagnosticError:
    subject = region.file.name if region.file else f"`{region.name}`"
    span = region.span or NOWHERE
    return DiagnosticError([Diagnostic("data", f"{subject}: {problem}", span, remedy)])


def converted(array: Array, region: Region) -> Array:
    """Raises `ValueError` with a problem and a remedy, rather than change an integer's value."""
    if array.dtype.kind not in "biuf":
        raise ValueError(f"it holds {array.dtype.name}, not integers or floats")
    if region.shape is not None and array.shape != tuple(region.shape):
        raise ValueError(f"its shape is {list(array.shape)}, not {list(region.shape)}")
    if region.format:
        return array
    wanted = np.dtype(region.dtype or array.dtype).newbyteorder("<")
    if wanted.kind == "b" or wanted.itemsize > 4 or wanted == np.float16:
        example = "float32" if wanted.kind == "f" else "int32"
        raise ValueError(
            f"it holds {wanted.name}, which the IPU does not have",
            f"save it in the kernel's type, or name a `dtype` to convert to, such as {example}",
        )
    if array.dtype == wanted:
        return array
    with np.errstate(all="ignore"):
        result = array.astype(wanted, order="C")
    lost = np.isinf(result) & ~np.isinf(array) if wanted.kind == "f" else result != array
    if lost.any():
        index = [int(i) for i in np.argwhere(lost)[0]]
        raise ValueError(
            f"element {index} is {array[tuple(index)]}, which is not a valid {wanted.name}"
        )
    return result


def read_array(path: Path, limit: int) -> Array:
    """Check the header first, so that nothing is unpickled and no false size is allocated.

    Raises `OSError`, or `ValueError` with a problem and perhaps a remedy.
    """
    with path.open("rb") as file:
        shape, fortran_order, dtype = _read_header(file)
        if dtype.hasobject:
            raise ValueError("it holds pickled Python objects, which are never loaded")
        if (size := math.prod(shape) * dtype.itemsize) > limit or min(shape, default=0) < 0:
            raise ValueError(f"its shape {list(shape)} does not fit in XMEM")
        data = file.read(size + 1)
    if len(data) != size:
        problem = "is truncated" if len(data) < size else "has bytes after its array"
        raise ValueError(f"it {problem}: {dtype.name}{list(shape)} takes {size} bytes")
    if not size:
        return np.empty(0)
    array = np.frombuffer(data, dtype).reshape(shape, order="F" if fortran_order else "C")
    return np.asarray(array, order="C")


def _read_header(file: io.BufferedReader) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    if (start := file.read(len(_MAGIC))) != _MAGIC:
        if start.startswith(b"PK"):
            raise ValueError("it is an .npz archive", "save the one array with `numpy.save`")
        raise ValueError("it is not a NumPy array", "raw bytes need another suffix than .npy")
    npy = np.lib.format
    read = npy.read_array_header_1_0 if file.read(2)[:1] == b"\1" else npy.read_array_header_2_0
    try:
        with warnings.catch_warnings(action="ignore"):
            return read(file)
    except Exception:  # NumPy lets the errors of Python's own parser through
        raise ValueError("its header is damaged or truncated") from None


def _read_raw(path: Path, region: Region, limit: int) -> Array:
    with path.open("rb") as file:
        data = bytearray()
        while len(data) <= limit and (block := file.read(1 << 24)):
            data += block
    if len(data) > limit:
        raise ValueError("it is far larger than XMEM")
    if data.startswith(_MAGIC):
        raise ValueError("it is a NumPy array, not raw bytes", "give it the suffix .npy")
    dtype = np.dtype(region.dtype or ("float32" if region.format else "uint8")).newbyteorder("<")
    if region.shape is not None and len(data) != (size := math.prod(region.shape) * dtype.itemsize):
        raise ValueError(
            f"it has {len(data)} bytes, but {dtype.name}{list(region.shape)} takes {size}"
        )
    if len(data) % dtype.itemsize:
        raise ValueError(f"its {len(data)} bytes are not a whole number of {dtype.name} values")
    array = np.frombuffer(data, dtype)
    return array if region.shape is None else array.reshape(region.shape)
