"""The instruction set: one table per revision, and the types that tables are built from."""

from __future__ import annotations

import copyreg
import os
import time
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any

from ipu_lang.isa.revision import Revision

__all__ = ["REVISIONS", "Revision", "revision_from_environment", "revision_named"]

DETECTION_ORDER = ("2026.08", "2026.03", "2026.10")
"""Every revision. Of those that a source or a binary fits equally well, the first is chosen."""
HOST_DEFAULT = "2026.08"
"""What the host API assumes until it is given a revision or a program."""
REGFILE_DEFAULT = "2026.03"
"""The same for a bare `RegFile`: its tests read registers before any program is loaded."""
VERTEX_DEFAULT = "2026.08"
"""What a graph and an `ipu:vertex` header mean, unless they name a revision."""
LIBRARY_DEFAULT = "2026.10"
"""What a `kernel.toml` and an `ipu:params` header mean."""

ENVIRONMENT_VARIABLE = "IPU_ISA"

IMPORT_TIME = time.time()
"""A source file that is newer may differ from the code that is running."""


class _Revisions(Mapping[str, Revision]):
    """Revisions by name. A table is imported when it is first asked for."""

    def __getitem__(self, name: str) -> Revision:
        if name not in DETECTION_ORDER:
            raise KeyError(name)
        revision: Revision = import_module(f"{__name__}.revisions.r{name.replace('.', '_')}").ISA
        return revision

    def __iter__(self) -> Iterator[str]:
        return iter(DETECTION_ORDER)

    def __len__(self) -> int:
        return len(DETECTION_ORDER)


REVISIONS: Mapping[str, Revision] = _Revisions()


def revision_named(name: str) -> Revision:
    """The revision of that name, or a `ValueError` that lists the known ones."""
    if name not in REVISIONS:
        raise ValueError(f"unknown ISA revision {name!r}; choose {', '.join(sorted(REVISIONS))}")
    return REVISIONS[name]


def revision_from_environment() -> str | None:
    """The name in `IPU_ISA`, unchecked, or None if that is unset or empty."""
    return os.environ.get(ENVIRONMENT_VARIABLE) or None


def _reduce(revision: Revision) -> str | tuple[Any, ...]:
    """Pickle and copy one of ours as its name, since revisions are told apart by identity."""
    if REVISIONS.get(revision.name) is revision:
        return revision_named, (revision.name,)
    return revision.__reduce_ex__(2)


copyreg.pickle(Revision, _reduce)
