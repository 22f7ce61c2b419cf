"""The instruction set: one table per revision, and the types that tables are built from."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from importlib import import_module

from ipu_lang.isa.revision import Revision

__all__ = ["REVISIONS", "Revision", "revision_named"]

# In the order that breaks a tie in detection.
_TABLES = {"2026.08": "r2026_08", "2026.03": "r2026_03", "2026.10": "r2026_10"}


class _Revisions(Mapping[str, Revision]):
    """Revisions by name. A table is imported when it is first asked for."""

    def __getitem__(self, name: str) -> Revision:
        revision: Revision = import_module(f"{__name__}.revisions.{_TABLES[name]}").ISA
        return revision

    def __iter__(self) -> Iterator[str]:
        return iter(_TABLES)

    def __len__(self) -> int:
        return len(_TABLES)


REVISIONS: Mapping[str, Revision] = _Revisions()


def revision_named(name: str) -> Revision:
    """The revision of that name, or a `ValueError` that lists the known ones."""
    if name not in REVISIONS:
        raise ValueError(f"unknown ISA revision {name!r}; choose {', '.join(sorted(REVISIONS))}")
    return REVISIONS[name]
