"""Declaring a primitive from a user's own vertex."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ipu_graph.ir.device import Tiles
from ipu_graph.ir.handle import Handle
from ipu_graph.ir.recording import Exchange, current_recording
from ipu_graph.ir.views import Buffer, View
from ipu_graph.lowering.placement import constant, place
from ipu_graph.lowering.primitives import Attributes, Primitive
from ipu_graph.lowering.vertices import VertexFile
from ipu_graph.shapes import Array, ShapedArray
from ipu_graph.staging.launching import Placement
from ipu_graph.staging.vertices import launch_vertex
from ipu_graph.verify import SUMS, Tolerance
from ipu_lang.source import StrPath

Function = TypeVar("Function", bound=Callable[..., Any])


def declare_ipu_tile_primitive(
    vname: str, gp_filename: StrPath, *, optimize: bool = False, generic: str | None = None
) -> Callable[[Callable[..., Any]], VertexPrimitive]:
    """Turn a function named `*_p` into a primitive that runs the vertex in an `.asm` file.

    The function gets a `ShapedArray` for one shard of each input, and the attributes that it
    names. It returns `(outputs, constants, temps, perf_estimate)`. `{x}` in `vname` becomes the
    dtype of the input `x`. A relative `gp_filename` is looked for in the working folder, and then
    beside the function's file. `optimize` schedules the vertex with the optimizer. `generic` names
    the function that the activation `generic` of 2026.10 computes.
    """

    def declare(declaration: Callable[..., Any]) -> VertexPrimitive:
        here = Path(gp_filename).absolute()
        source = getattr(inspect.unwrap(declaration), "__code__", None)
        beside = Path(source.co_filename).absolute().parent / gp_filename if source else here
        path = beside if beside.is_file() and not here.is_file() else here
        return VertexPrimitive(vname, path, declaration, optimize, generic)

    return declare


class VertexPrimitive(Primitive):
    def __init__(
        self,
        vname: str,
        path: Path,
        declaration: Callable[..., Any],
        optimize: bool,
        generic: str | None,
    ) -> None:
        if not declaration.__name__.endswith("_p"):
            raise ValueError(f"a primitive's name must end in `_p`: {declaration.__name__}")
        self.name = declaration.__name__.removesuffix("_p")
        self.document(declaration.__doc__)
        self._vname, self._path, self._declaration = vname, path, declaration
        self._optimize, self._generic = optimize, generic
        self._parameters = inspect.signature(declaration).parameters
        self._impl: Callable[..., Any] | None = None
        self._tolerance = SUMS

    def def_impl(self, impl: Function, tolerance: Tolerance = SUMS) -> Function:
        """Give the NumPy form for one shard, `impl(*inputs, **attributes)`."""
        self._impl, self._tolerance = impl, tolerance
        return impl

    def tolerance(self) -> Tolerance:
        return self._tolerance

    def reference(self, shards: Sequence[Array], attrs: Attributes) -> Sequence[Array]:
        if self._impl is None:
            raise NotImplementedError(
                f"{self} has no NumPy implementation; define one with {self}.def_impl"
            )
        attrs = {**self._defaults(len(shards)), **attrs}
        results = self._impl(*(shard.copy() for shard in shards), **_named_by(self._impl, attrs))
        return results if isinstance(results, tuple | list) else (results,)

    def launch(self, args: Sequence[Handle], tiles: Tiles, attrs: Attributes) -> Sequence[Handle]:
        file, attrs = VertexFile.read(self._path), {**self._defaults(len(args)), **attrs}
        outputs, constants, temps, estimate = self._declared(args, attrs)
        inputs = {n: place(arg, tiles) for n, arg in zip(self._parameters, args, strict=False)}
        results = _room(outputs, tiles)
        for name in [name for name in results if name in inputs]:
            inputs[name] = self._updated(inputs[name], results[name])
        operands = {
            "input": inputs,
            "output": results,
            "constant": {n: constant(n, np.asarray(d), tiles) for n, d in constants.items()},
            "temp": _room(temps, tiles),
        }
        name, passed = self._name_for(args), self._passed(file, attrs)
        file.launch(name, operands, passed, estimate, optimize=self._optimize)
        return [Handle.of(buffer) for buffer in results.values()]

    def lower(self, args: Sequence[Handle], tiles: Tiles, attrs: Attributes) -> Sequence[Handle]:
        file, attrs = VertexFile.read(self._path), {**self._defaults(len(args)), **attrs}
        outputs, constants, temps, estimate = self._declared(args, attrs)
        inputs = dict(zip(self._parameters, args, strict=False))
        for name in inputs.keys() & outputs.keys():
            shard = ShapedArray(inputs[name].shape[1:], inputs[name].dtype)
            self._check_update(name, shard, ShapedArray.of(outputs[name]))
        operands = {
            "input": inputs,
            "output": outputs,
            "constant": {name: np.asarray(data) for name, data in constants.items()},
            "temp": temps,
        }
        at, passed = Placement.of(self._name_for(args), tiles), self._passed(file, attrs)
        return launch_vertex(
            at, file, operands, passed, estimate, optimize=self._optimize, generic=self._generic
        )

    def attribute_names(self) -> set[str]:
        header = VertexFile.read(self._path).header
        return {*self._parameters, *(attribute.name for attribute in header.attributes)}

    def _name_for(self, args: Sequence[Handle]) -> str:
        vname = self._vname
        for name, arg in zip(self._parameters, args, strict=False):
            vname = vname.replace(f"{{{name}}}", arg.dtype.name)
        return vname

    def _passed(self, file: VertexFile, attrs: Attributes) -> Attributes:
        """An attribute that only the declaration uses need not be in the header."""
        listed = {attribute.name for attribute in file.header.attributes}
        return {n: v for n, v in attrs.items() if n in listed or n not in self._parameters}

    def _check_update(self, name: str, before: ShapedArray, after: ShapedArray) -> None:
        if before != after:
            raise ValueError(f"{self} updates `{name}`, so it must keep its shape and dtype")

    def _defaults(self, inputs: int) -> dict[str, Any]:
        others = list(self._parameters.values())[inputs:]
        return {p.name: p.default for p in others if p.default is not p.empty}

    def _declared(self, args: Sequence[Handle], attrs: Attributes) -> tuple[Any, Any, Any, Any]:
        shards = [ShapedArray(arg.shape[1:], arg.dtype) for arg in args]
        match self._declaration(*shards, **_named_by(self._declaration, attrs)):
            case (_, _, _, None):
                pass
            case ({} as outputs, {} | None as constants, {} | None as temps, estimate) if outputs:
                estimate = round(estimate) if isinstance(estimate, float) else estimate
                return outputs, constants or {}, temps or {}, estimate
        raise TypeError(
            f"{self} must return (outputs, constants, temps, perf_estimate): "
            "a dict of at least one output, two more dicts or None, and a number of cycles"
        )

    def _updated(self, before: Buffer, after: Buffer) -> Buffer:
        self._check_update(after.name, *(ShapedArray(b.shard, b.dtype) for b in (before, after)))
        current_recording().add(Exchange(View(before), after, dispensable=True))
        return after


def _room(likes: Mapping[str, Any], tiles: Tiles) -> dict[str, Buffer]:
    shaped = {name: ShapedArray.of(like) for name, like in likes.items()}
    return {name: Buffer(name, tiles, like.shape, like.dtype) for name, like in shaped.items()}


def _named_by(function: Callable[..., Any], attrs: Attributes) -> Attributes:
    parameters = inspect.signature(function).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return attrs
    return {name: value for name, value in attrs.items() if name in parameters}
