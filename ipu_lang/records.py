"""`record`: a frozen dataclass that is quick to define, as start-up defines about a hundred.

`dataclass(frozen=True)` compiles six methods for each class, which would be a fifth of `ipu run`,
and its instances take three times as long to build. A record compiles only `__init__`, and mypy
enforces that it is not changed. Public classes are frozen dataclasses, as users may not run mypy.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import partial
from operator import attrgetter
from reprlib import recursive_repr
from typing import Any, TypeVar, dataclass_transform, overload

T = TypeVar("T")


@overload
def record(cls: type[T], /) -> type[T]: ...
@overload
def record(**options: bool) -> Callable[[type[T]], type[T]]: ...
@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(cls: Any = None, /, *, eq: bool = True, repr: bool = True, **options: bool) -> Any:
    """Takes the options of `dataclass`."""
    if cls is None:
        return partial(record, eq=eq, repr=repr, **options)
    cls.__doc__ = cls.__doc__ or cls.__name__  # or `dataclass` would format the signature
    cls = dataclass(cls, eq=False, repr=False, **options)
    methods = _equality_methods(cls) if eq else {}
    if repr:
        methods["__repr__"] = _repr
    for name, method in methods.items():
        if vars(cls).get(name) is None:
            setattr(cls, name, method)
    return cls


def _equality_methods(cls: Any) -> dict[str, Callable[..., object]]:
    compared = [f for f in fields(cls) if f.compare]
    # With the class, even one field gives a tuple, in which an array or a NaN equals itself.
    values = attrgetter("__class__", *(f.name for f in compared))
    # Without the class, whose hash would order a set differently in each process.
    hashed = attrgetter(*(f.name for f in compared if f.hash is not False))

    def equals(self: object, other: object) -> object:
        return values(self) == values(other) if type(other) is type(self) else NotImplemented

    return {"__eq__": equals, "__hash__": lambda self: hash(hashed(self))}


@recursive_repr()
def _repr(self: Any) -> str:
    shown = ", ".join(f"{f.name}={getattr(self, f.name)!r}" for f in fields(self) if f.repr)
    return f"{type(self).__qualname__}({shown})"
