"""Binding a vertex's `.asm` file to its operands, and assembling it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from ipu_graph.errors import CompileError
from ipu_graph.ir.per_call_values import Count, Scratchpad, term_of
from ipu_graph.ir.recording import Launch, current_recording
from ipu_graph.ir.views import Buffer
from ipu_graph.lowering.placement import constant
from ipu_graph.shapes import integer
from ipu_lang.diagnostics import AssemblyError
from ipu_lang.project import Header
from ipu_lang.project.headers.launch_values import Term
from ipu_lang.project.headers.vertex import (
    FLOAT_LINE,
    Attribute,
    Vertex,
    VertexOperand,
    read_vertex,
)
from ipu_lang.source import Source

Operands = Mapping[str, Mapping[str, Buffer]]
"""By role, and then by name."""

_ACCEPTED: Mapping[type, Any] = {float: Real, bool: bool | np.bool_, str: str}


@dataclass(frozen=True)
class VertexFile:
    source: Source
    header: Vertex

    @staticmethod
    def read(path: Path) -> VertexFile:
        try:
            return _with_header(Source.read(path))
        except OSError as error:
            raise CompileError(f"{path}: {error.strerror}") from None

    def launch(
        self,
        name: str,
        operands: Operands,
        attributes: Mapping[str, Any],
        perf_estimate: Count,
        share: Count = 1,
        lookahead: int = 1,
        optimize: bool = False,
    ) -> None:
        """Add a launch to the open step. Raises `CompileError` if the header disagrees."""
        actual = tuple(
            VertexOperand(role, key, buffer.dtype.name, buffer.shard)
            for role, by_name in operands.items()
            for key, buffer in by_name.items()
        )
        vertex, floats, per_call = self.bind(name, actual, attributes)
        buffers = {key: buffer for by_name in operands.values() for key, buffer in by_name.items()}
        tiles = buffers[actual[0].name].tiles
        if floats:
            buffers[FLOAT_LINE] = constant(FLOAT_LINE, np.array(floats, np.float32), tiles)
        terms = (term_of(perf_estimate), term_of(share))
        current_recording().add(
            Launch(name, self.source, vertex, tiles, buffers, per_call, *terms, lookahead, optimize)
        )

    def bind(
        self, name: str, actual: tuple[VertexOperand, ...], attributes: Mapping[str, Any]
    ) -> tuple[Vertex, list[float], dict[str, Term]]:
        """Split the attributes: what the template sees, the floats, and the per-call values."""
        self._check(name, actual, attributes)
        fixed, floats, per_call = [], [], {}
        for declared in self.header.attributes:
            value = self._converted(declared, attributes[declared.name])
            # Only what the template can see goes into the vertex, by which assemblies are kept.
            if declared.per_call:
                per_call[declared.name] = term_of(value)
            elif isinstance(declared.value, float):
                floats.append(value)
            else:
                declared = replace(declared, value=value)
            fixed.append(declared)
        return Vertex(actual, tuple(fixed)), floats, per_call

    def _check(
        self, name: str, actual: tuple[VertexOperand, ...], attributes: Mapping[str, Any]
    ) -> None:
        given = [f"{o.role} `{o.name}`" for o in actual] + [f"attribute `{a}`" for a in attributes]
        listed = [f"{o.role} `{o.name}`" for o in self.header.operands]
        listed += [f"attribute `{a.name}`" for a in self.header.attributes]
        problems = [f"the header lacks the {item}" for item in given if item not in listed]
        problems += [f"nothing gives the {item}" for item in listed if item not in given]
        if problems:
            raise CompileError(f"{name} disagrees with {self.source.name}: {'; '.join(problems)}")

    def _converted(self, declared: Attribute, value: Any) -> Any:
        kind, what = type(declared.value), f"the attribute `{declared.name}` of {self.source.name}"
        if isinstance(value, Scratchpad):
            if not declared.per_call:
                raise CompileError(f"{what} gets a per-call value, so declare it as `scratchpad`")
            return value
        if kind is int:
            return integer(value, what)
        if not isinstance(value, _ACCEPTED[kind]):
            raise TypeError(f"{what} must be a {kind.__name__}, not {value!r}")
        return kind(value)


@lru_cache(maxsize=256)
def _with_header(source: Source) -> VertexFile:
    header = Header.find(source, "ipu:vertex")
    if header is None:
        raise CompileError(
            f"{source.name} has no `{{# ipu:vertex ... #}}` header to list its operands"
        )
    vertex, found = read_vertex(header)
    if found.diagnostics:
        raise CompileError(str(AssemblyError(found.diagnostics)))
    return VertexFile(source, vertex)
