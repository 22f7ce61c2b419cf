"""The primitives that `tile_map` has kernels for, under JAX's names.

int32 wraps and int8 saturates, on both backends. Outside the limits that a primitive states,
`ipu` gives what the hardware does and `cpu` what NumPy does.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from ipu_graph.ir.device import Tiles
from ipu_graph.ir.handle import Handle
from ipu_graph.ir.per_call_values import Count
from ipu_graph.ir.views import Buffer
from ipu_graph.lowering import kernel_library, numerics
from ipu_graph.lowering.kernel_library import LOG2E, Sweep
from ipu_graph.lowering.numerics import rounded_once, sum_dtype
from ipu_graph.lowering.placement import place
from ipu_graph.lowering.primitives import Attributes, Primitive, check_alike
from ipu_graph.shapes import DTYPES, FLOAT32, INT32, Array, DType, integer
from ipu_graph.staging import functions
from ipu_graph.staging.launching import Placement
from ipu_graph.staging.products import matmul
from ipu_graph.staging.reductions import reduce
from ipu_graph.staging.vertices import as_shards
from ipu_graph.verify import SUMS, Tolerance

FLOATS, WIDE = (FLOAT32,), (FLOAT32, INT32)


@dataclass(frozen=True, repr=False, eq=False)
class ElementwisePrimitive(Primitive):
    name: str
    arity: int
    kernel: Sweep
    function: Callable[..., Any]
    dtypes: Sequence[DType] = DTYPES
    error: Tolerance = field(default_factory=Tolerance.exact)

    def launch(self, args: Sequence[Handle], tiles: Tiles, attrs: Attributes) -> Sequence[Handle]:
        _check_call(self, args, self.arity, attrs)
        self.check(repr(self), args)
        inputs = [place(arg, tiles) for arg in args]
        return [Handle.of(self.apply(inputs, inputs[0].lines))]

    def lower(self, args: Sequence[Handle], tiles: Tiles, attrs: Attributes) -> Sequence[Handle]:
        _check_call(self, args, self.arity, attrs)
        self.check(repr(self), args)
        result = self.compute(Placement.of(self.name, tiles), *map(as_shards, args))
        return [result.reshape(args[0].shape)]

    def compute(self, at: Placement, *operands: Handle) -> Handle:
        """Apply it on a staged target."""
        if self.name not in functions.BY_PRIMITIVE:
            raise NotImplementedError(f"{self} has no kernel on this device")
        return functions.BY_PRIMITIVE[self.name](at, *operands)

    def check(self, name: str, operands: Sequence[Handle]) -> None:
        check_alike(name, operands, self.dtypes)
        if len({operand.shape for operand in operands}) > 1:
            shapes = " and ".join(str(operand.shape) for operand in operands)
            raise ValueError(f"{name} does not broadcast, but its operands have shapes {shapes}")

    def apply(self, inputs: Sequence[Buffer], lines: Count) -> Buffer:
        return self.kernel(inputs, lines)

    def reference(self, shards: Sequence[Array], attrs: Attributes) -> Sequence[Array]:
        return [rounded_once(self.function, *shards)]

    def tolerance(self) -> Tolerance:
        return self.error


@dataclass(frozen=True, repr=False, eq=False)
class Reduction(Primitive):
    """Over `axes`, which are a shard's last axis or all of its axes."""

    name: str
    aggregate: str
    function: Callable[..., Any]
    is_sum: bool = False

    def launch(self, args: Sequence[Handle], tiles: Tiles, attrs: Attributes) -> Sequence[Handle]:
        _check_call(self, args, 1, attrs, "axes")
        check_alike(repr(self), args, WIDE)
        (x,), shard = args, args[0].shape[1:]
        kept = shard[: len(shard) - len(reduced_axes(repr(self), attrs["axes"], len(shard)))]
        rows = math.prod(shard[:-1])
        out = kernel_library.reduce(
            self.aggregate, place(x, tiles), rows, shard[-1] if shard else 1
        )
        if rows > 1 and not kept:
            out = kernel_library.reduce(self.aggregate, out, 1, rows)
        return [Handle.of(out).reshape(len(tiles), *kept)]

    def lower(self, args: Sequence[Handle], tiles: Tiles, attrs: Attributes) -> Sequence[Handle]:
        _check_call(self, args, 1, attrs, "axes")
        (x,), at = args, Placement.of(self.name, tiles)
        count = len(reduced_axes(repr(self), attrs["axes"], x.ndim - 1))
        shards = as_shards(x)
        axes = range(shards.ndim - max(count, 1), shards.ndim)
        result = reduce(at, shards, axes, maximum=not self.is_sum)
        return [result.reshape(x.shape[: x.ndim - count])]

    def reference(self, shards: Sequence[Array], attrs: Attributes) -> Sequence[Array]:
        axes = reduced_axes(repr(self), attrs["axes"], shards[0].ndim)
        return [rounded_once(partial(self.function, axis=axes), *shards)]

    def tolerance(self) -> Tolerance:
        return SUMS if self.is_sum else Tolerance.exact()


def reduced_axes(name: str, axes: Any, ndim: int) -> tuple[int, ...]:
    """Counted from the start. Raises unless they are the last axis or all axes."""
    given = [integer(axis, "an axis") for axis in (axes if np.iterable(axes) else (axes,))]
    if not all(-ndim <= axis < ndim for axis in given):
        raise ValueError(f"{name}: the axes {axes} are not all among the operand's {ndim}")
    ordered = tuple(sorted(axis % ndim for axis in given))
    if ordered not in ((ndim - 1,), tuple(range(ndim))):
        raise NotImplementedError(f"{name} reduces the last axis or all axes, not {axes}")
    return ordered


class DotGeneral(Primitive):
    """Contracts one axis of each of two shards, which have at most two. int8 yields int32."""

    name, is_sum = "dot_general", True

    def launch(self, args: Sequence[Handle], tiles: Tiles, attrs: Attributes) -> Sequence[Handle]:
        a, b, right = self._checked(args, attrs)
        rows = math.prod(a.shape[1:-1])
        if b.ndim == 3 and right == 0:
            return [Handle.of(kernel_library.matmul(place(a, tiles), place(b, tiles), rows))]
        shape = (*a.shape[:-1], *b.shape[1:-1])
        if b.ndim == 2:
            # The vector stays in a register, so that the sums come to lie side by side.
            a, b, rows = b, a.reshape(len(tiles), rows, -1), 1
        out = kernel_library.dots(place(a, tiles), place(b, tiles), rows, b.shape[1])
        return [Handle.of(out).reshape(shape)]

    def lower(self, args: Sequence[Handle], tiles: Tiles, attrs: Attributes) -> Sequence[Handle]:
        a, b, right = self._checked(args, attrs)
        b = b.swapaxes(1, 2) if right else b
        matrices = a.reshape(len(a), -1, a.shape[-1]), b.reshape(*b.shape[:2], -1)
        result = matmul(Placement.of(self.name, tiles), *matrices, (), "identity")
        return [result.reshape(*a.shape[:-1], *b.shape[2:])]

    def _checked(self, args: Sequence[Handle], attrs: Attributes) -> tuple[Handle, Handle, int]:
        """Give a with its contracted axis last, b, and the contracted axis of b's shards."""
        others = dict(attrs)
        preferred = others.pop("preferred_element_type", None)
        others.pop("precision", None)
        _check_call(self, args, 2, others, "dimension_numbers")
        check_alike(repr(self), args, DTYPES)
        a, b = args
        if preferred is not None and np.dtype(preferred) != sum_dtype(a.dtype):
            raise TypeError(f"{self} of {a.dtype} yields {sum_dtype(a.dtype)}, not {preferred}")
        left, right = self._contracted(attrs, a.ndim - 1, b.ndim - 1)
        if a.shape[1 + left] != b.shape[1 + right]:
            raise ValueError(
                f"{self} cannot contract {a.shape[1 + left]} with {b.shape[1 + right]}"
            )
        a = a.transpose(0, 2, 1) if a.ndim == 3 and left == 0 else a
        return a, b, right

    def reference(self, shards: Sequence[Array], attrs: Attributes) -> Sequence[Array]:
        a, b = shards
        contract = partial(np.tensordot, axes=self._contracted(attrs, a.ndim, b.ndim))
        return [rounded_once(contract, a, b, dtype=sum_dtype(a.dtype))]

    def tolerance(self) -> Tolerance:
        return SUMS

    def _contracted(self, attrs: Attributes, *ranks: int) -> tuple[int, int]:
        match attrs["dimension_numbers"]:
            case (([left], [right]), ([], [])) if max(ranks) <= 2:
                if left in range(ranks[0]) and right in range(ranks[1]):
                    return left, right
                raise ValueError(f"{self}: shards of ranks {ranks} have no axes {left} and {right}")
        raise NotImplementedError(
            f"{self} takes shards of at most two axes, and contracts one of each, with no batch "
            "axes: dimension_numbers=(([1], [0]), ([], []))"
        )


def _check_call(
    primitive: Primitive, args: Sequence[Handle], arity: int, attrs: Attributes, *names: str
) -> None:
    if len(args) != arity:
        raise TypeError(f"{primitive} takes {arity} arrays, not {len(args)}")
    # JAX's primitives have further parameters, such as `accuracy`, which None leaves alone.
    given = {name for name, value in attrs.items() if value is not None}
    if unknown := sorted(given - set(names)):
        raise TypeError(f"{primitive} has no attribute `{unknown[0]}`")
    if missing := sorted(set(names) - given):
        raise TypeError(f"{primitive} needs the attribute `{missing[0]}`")


def _activate(function: str, factor: int = 1) -> Sweep:
    return Sweep("activate", 1, {"function": function, "factor": factor})


def _native(
    name: str, activation: str, function: Callable[..., Any], ulps: int = 1, atol: float = 0
) -> ElementwisePrimitive:
    error = Tolerance.ulps(ulps, atol)
    return ElementwisePrimitive(name, 1, _activate(activation), function, FLOATS, error)


def _combine(name: str, function: Callable[..., Any]) -> ElementwisePrimitive:
    kernel = Sweep("combine", 2, {"accumulation": name.upper()})
    return ElementwisePrimitive(name, 2, kernel, function)


neg_p = ElementwisePrimitive("neg", 1, _activate("identity", -1), np.negative)
abs_p = ElementwisePrimitive("abs", 1, Sweep("abs", 2), np.abs)
square_p = ElementwisePrimitive("square", 1, Sweep("square", 1), np.square)
relu_p = ElementwisePrimitive("relu", 1, _activate("relu"), numerics.relu)
relu_p.document("NaN gives 0.")
add_p = _combine("add", np.add)
sub_p = _combine("sub", np.subtract)
mul_p = ElementwisePrimitive("mul", 2, Sweep("multiply", 2), np.multiply)
max_p = _combine("max", numerics.maximum)
max_p.document("A NaN in the second operand is dropped.")
min_p = ElementwisePrimitive("min", 2, Sweep("min", 3, integer_cycles=5), numerics.minimum, WIDE)
min_p.document("A NaN in the second operand is dropped.")

tanh_p = _native("tanh", "tanh", np.tanh)
logistic_p = _native("logistic", "sigmoid", numerics.logistic)
silu_p = _native("silu", "silu", numerics.silu)
gelu_p = _native("gelu", "gelu", numerics.gelu, atol=1e-12)
gelu_p.document("The form with `erf`.")
exp2_p = _native("exp2", "exp2", np.exp2)
rsqrt_p = _native("rsqrt", "rsqrt", lambda x: 1 / np.sqrt(x), ulps=2)
rsqrt_p.document("For x > 0. On `ipu` any other x gives 0.")
sqrt_p = ElementwisePrimitive("sqrt", 1, Sweep("sqrt", 2), np.sqrt, FLOATS, Tolerance.ulps(2))
sqrt_p.document("For finite x >= 0. On `ipu` any other x gives 0.")
div_p = ElementwisePrimitive("div", 2, Sweep("divide", 3), np.divide, FLOATS, Tolerance.ulps(2))
div_p.document("For divisors from 1e-37 to 1e37 in size. On `ipu` a finite number over 0 is 0.")
exp_p = ElementwisePrimitive(
    "exp", 1, Sweep("exp", 1, {"log2e": LOG2E}), np.exp, FLOATS, Tolerance.relative(1e-5)
)
exp_p.document("For x from -87 to 87. Beyond that `ipu` is less accurate than `cpu`.")

_LOG = Sweep(
    "log",
    43,
    {"one": 1, "minus_half": -0.5, "ln2": 1 / LOG2E, "gain": 2 * LOG2E, "first_gain": 512 * LOG2E},
    temps=("half", "ratio"),
)
log_p = ElementwisePrimitive("log", 1, _LOG, np.log, FLOATS, Tolerance.relative(1e-6, 5e-7))
log_p.document("For finite x > 0. On `ipu` any other x gives a meaningless number.")

reduce_sum_p = Reduction("reduce_sum", "SUM", np.sum, is_sum=True)
reduce_max_p = Reduction("reduce_max", "MAX", numerics.largest)
reduce_max_p.document("NaNs are dropped.")
dot_general_p = DotGeneral()

_BY_NAME = {value.name: value for value in vars().values() if isinstance(value, Primitive)}


def primitive_for(primitive: Any) -> Primitive:
    """Ours as it is, and JAX's by its name. Raises `KeyError`."""
    if isinstance(primitive, Primitive):
        return primitive
    if hasattr(primitive, "shape"):
        raise TypeError("tile_map takes the primitive first, and then its arrays")
    name = getattr(primitive, "name", None)
    if not isinstance(name, str) or name not in _BY_NAME:
        supported = ", ".join(map(repr, sorted(_BY_NAME.values(), key=repr)))
        raise KeyError(f"no kernel runs {name or primitive!r}; the primitives are {supported}")
    return _BY_NAME[name]
