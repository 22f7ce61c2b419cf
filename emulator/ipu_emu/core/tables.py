"""Table sets: checking the extents that a host binds."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Integral
from typing import Any

from ipu_lang.isa.registers import Storage
from ipu_lang.isa.semantics import Setup

Tables = Mapping[int, tuple[int, int]]
"""The first row and the row count of each table, by its number."""


def table_storage(setup: Setup) -> Storage:
    """Where the extents are kept. Raises `ValueError` for a revision that has no tables."""
    if setup.revision.tables is None:
        raise ValueError(f"revision {setup.revision.name} has no tables")
    return setup.revision.tables.register.storage(setup.mode)


def checked_tables(setup: Setup, tables: Mapping[Any, Any]) -> Tables:
    """Return the set with plain integers. Raises `ValueError` if it cannot be bound."""
    numbers = range(table_storage(setup).count // 2)
    assert setup.revision.tables
    rows = setup.revision.tables.rows(setup.mode)
    if not isinstance(tables, Mapping):
        raise ValueError(f"tables are {{number: (first, count)}}, not a {type(tables).__name__}")
    checked = {}
    for number, extent in tables.items():
        if not _is_integer(number) or number not in numbers:
            raise ValueError(f"there is no table {number!r}: they go from 0 to {numbers[-1]}")
        if not (isinstance(extent, tuple | list) and [*map(_is_integer, extent)] == [True, True]):
            raise ValueError(f"table {number} must be two integers, (first, count), not {extent!r}")
        first, count = checked[int(number)] = int(extent[0]), int(extent[1])
        if first < 0:
            raise ValueError(f"table {number} cannot start at row {first}")
        if count < 1:
            raise ValueError(f"table {number} needs at least one row, not {count}")
        if first + count > rows:
            raise ValueError(
                f"table {number} ends at row {first + count - 1}, "
                f"but XMEM has {rows} rows in {setup.mode.name}"
            )
    return checked


def _is_integer(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)
