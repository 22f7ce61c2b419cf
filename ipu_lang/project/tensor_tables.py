"""`TensorTable`: a library kernel's tensor as its program reaches it, with its `[tables]` entry."""

from __future__ import annotations

from dataclasses import field

from ipu_lang.records import record
from ipu_lang.source import NOWHERE, Span


@record
class TensorTable:
    name: str
    cr: int
    """The CR through which the program reaches the tensor."""
    first: int
    rows: int
    is_declared: bool = False
    """Whether `[tables]` has an entry for it. If not, the fields below have their defaults."""
    overhead_rows: int = 0
    """The rows past the tensor that the program also touches."""
    repetitions: int = 1
    jump_back: int = 0
    whole_run: bool = False
    pending: str = ""
    """Why the audit's errors for this table do not fail it."""
    also_via: tuple[str, ...] = ()
    span: Span = field(default=NOWHERE, compare=False)
    """Its entry, or else the tensor's declaration."""
