"""The parameters of a body: its tensors, and its per-call values."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from ipu_graph.ir.per_call_values import Scratchpad, Values


@dataclass(frozen=True)
class Signature:
    graph: str
    tensors: tuple[str, ...]
    values: Mapping[str, np.iinfo[Any]]
    defaults: Mapping[str, Any]

    @classmethod
    def of(cls, graph: str, body: Callable[..., Any], skipped: int = 0) -> Signature:
        """Raises `TypeError`. `skipped` leading parameters are not the caller's to give."""
        tensors, values, defaults = [], {}, {}
        for parameter in list(inspect.signature(body).parameters.values())[skipped:]:
            name, kind = parameter.name, parameter.kind
            if kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                raise TypeError(
                    f"{graph}: a body must name each parameter, so it cannot take {parameter}"
                )
            if kind is parameter.KEYWORD_ONLY:
                values[name] = _integers(graph, body, parameter)
                if parameter.default is not parameter.empty:
                    defaults[name] = parameter.default
            elif "Scratchpad" in str(parameter.annotation):
                raise TypeError(f"{graph}: a per-call value is keyword-only; put `*` before {name}")
            else:
                tensors.append(name)
        return cls(graph, tuple(tensors), values, defaults)

    def bind(self, arrays: Sequence[Any], values: Mapping[str, Any]) -> dict[str, Any]:
        """All per-call values. Raises `TypeError` unless the call matches."""
        if len(arrays) != len(self.tensors):
            names = ", ".join(self.tensors)
            raise TypeError(f"{self.graph} takes the arrays ({names}), but got {len(arrays)}")
        given = {**self.defaults, **values}
        self.check_names("per-call value", self.values, given)
        return given

    def check_names(self, what: str, known: Collection[str], given: Collection[str]) -> None:
        for name in given:
            if name not in known:
                names = ", ".join(known) or "none"
                raise TypeError(f"{self.graph} has no {what} `{name}`; it has {names}")
        for name in known:
            if name not in given:
                raise TypeError(f"{self.graph} needs the {what} `{name}`")

    def check_ranges(self, values: Values) -> None:
        for name, kind in self.values.items():
            if not kind.min <= values[name] <= kind.max:
                problem = f"{name} is {values[name]}, which {kind.dtype} cannot hold"
                raise ValueError(f"{self.graph}: {problem}")


def _integers(graph: str, body: Callable[..., Any], parameter: inspect.Parameter) -> np.iinfo[Any]:
    name, annotation = parameter.name, parameter.annotation
    if name == "tile_index":
        raise TypeError(f"{graph}: `tile_index` is a reserved name; call the value something else")
    if isinstance(annotation, str):
        # Only this annotation is evaluated, as the others may name what was never imported.
        alone = SimpleNamespace(__annotations__={name: annotation})
        names = {"np": np, "Scratchpad": Scratchpad, **getattr(body, "__globals__", {})}
        annotation = get_type_hints(alone, names)[name]
    (kind,) = get_args(annotation) if get_origin(annotation) is Scratchpad else (None,)
    if not (isinstance(kind, type) and issubclass(kind, np.integer) and np.iinfo(kind).bits <= 32):
        raise TypeError(
            f"{graph}: `{name}` is a per-call value, which is an integer of at most 32 bits; "
            "annotate it like Scratchpad[np.int32]"
        )
    return np.iinfo(kind)
