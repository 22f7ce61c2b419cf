"""Undefined values, which behave as Jinja's and report each use."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jinja2
from jinja2.environment import TemplateModule
from jinja2.utils import missing

from ipu_lang.source import Source, Span
from ipu_lang.templates.expansion import Frame
from ipu_lang.templates.wording import (
    missing_export,
    missing_member,
    reworded,
)

_NOT_EXPORTED = re.compile(r"the template '(\d+)'")


class Use(NamedTuple):
    """Of an undefined value."""

    name: str
    frames: dict[tuple[Span, ...], Frame | None]
    """The first for each chain of calls."""
    reason: str
    only_tested: bool


def lenient(used: Callable[..., object], why: Callable[[Any], str]) -> type[jinja2.Undefined]:
    class Lenient(jinja2.Undefined):
        """Behaves as Jinja's default, and reports each use that `StrictUndefined` refuses."""

        @property
        def _undefined_message(self) -> str:
            return why(self)

        def __str__(self) -> str:
            used(self)
            return ""

        def __len__(self) -> int:
            return len(str(self))

        def __bool__(self) -> bool:
            used(self, tested=True)
            return False

        def __iter__(self) -> Iterator[Any]:
            return iter(str(self))

        def __hash__(self) -> int:
            return hash(str(self))

        def __eq__(self, other: object) -> bool:
            used(self, tested=True)
            return super().__eq__(other)

    return Lenient


def why_missing(value: Any, sources: Sequence[Source]) -> str:
    """What Jinja would say of an undefined value names its own classes and our templates."""
    owner, name, hint = value._undefined_obj, value._undefined_name, value._undefined_hint
    if hint and (library := _NOT_EXPORTED.match(hint)):
        return missing_export(sources[int(library[1])], name)
    if hint or owner is missing:
        return reworded(hint or f"{name!r} is undefined")
    if isinstance(owner, TemplateModule):
        return missing_export(sources[int(owner.__name__ or 0)], name)
    return missing_member(owner, name)
