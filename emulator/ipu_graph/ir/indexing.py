"""Checking the keys of an index expression."""

from __future__ import annotations

from typing import Any

from ipu_graph.shapes import integer


def one_key_per_axis(key: Any, ndim: int) -> list[Any]:
    keys = list(key) if isinstance(key, tuple) else [key]
    gap = next((at for at, part in enumerate(keys) if part is Ellipsis), len(keys))
    del keys[gap : gap + 1]
    if len(keys) > ndim:
        raise IndexError(f"{len(keys)} indices are too many for {ndim} axes")
    return keys[:gap] + [slice(None)] * (ndim - len(keys)) + keys[gap:]


def static_range(key: Any, size: int) -> range:
    """The entries that an integer or a slice picks. Raises `IndexError`."""
    if isinstance(key, slice):
        cut = range(size)[key]
        if not cut:
            raise IndexError(f"a slice needs at least one entry; this is {cut}")
        return cut
    index = static_index(key, size)
    return range(index, index + 1)


def static_index(key: Any, size: int) -> int:
    """Counted from the start. Raises `IndexError`."""
    try:
        index = integer(key, "an index")
    except TypeError as error:
        raise IndexError(*error.args) from None
    if not -size <= index < size:
        raise IndexError(f"index {index} is outside an axis of {size}")
    return index % size
