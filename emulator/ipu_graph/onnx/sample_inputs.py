"""Seeded data for the inputs of a model that the user does not give."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from ipu_graph.onnx.model import Model
from ipu_graph.onnx.reading import ModelError
from ipu_graph.shapes import Array, Shape
from ipu_lang.diagnostics import did_you_mean

LARGEST_INPUT = 4 << 30
"""In bytes."""


def completed_inputs(
    model: Model, given: Mapping[str, Array], shapes: Mapping[str, Shape]
) -> dict[str, Array]:
    """Floats are normal; integers are 0 or 1, which any table has; a mask is all ones.

    A symbolic dimension has the size that it has in another input. Failing that, a first one is
    the batch, and is 1. Raises `ModelError` for any other.
    """
    declared = model.inputs
    for name in shapes.keys() - declared.keys():
        remedy = did_you_mean(name, declared) or f"its inputs are {', '.join(declared)}"
        raise ModelError(f"the model has no input `{name}`; {remedy}")
    for name, shape in shapes.items():
        if name in given and given[name].shape != shape:
            raise ModelError(
                f"the file for `{name}` has the shape {list(given[name].shape)}, "
                f"but --shape says {list(shape)}; leave --shape out"
            )
    known = {**shapes, **{name: array.shape for name, array in given.items() if name in declared}}
    sizes = {
        symbol: size
        for name, shape in known.items()
        for symbol, size in zip(declared[name][1], shape, strict=False)
        if isinstance(symbol, str) and symbol != "?"
    }
    rng, inputs = np.random.default_rng(0), dict(given)
    for name, (dtype, dimensions) in declared.items():
        if name in given:
            continue
        shape = shapes[name] if name in shapes else _shape(name, dimensions, sizes)
        if math.prod(shape) * dtype.itemsize > LARGEST_INPUT:
            raise ModelError(f"with the shape {list(shape)}, the input `{name}` is over 4 GiB")
        if "mask" in name.lower():
            inputs[name] = np.ones(shape, dtype)
        elif dtype.kind == "f":
            inputs[name] = rng.standard_normal(shape).astype(dtype)
        else:
            inputs[name] = rng.integers(0, 2, shape).astype(dtype)
    return inputs


def _shape(name: str, dimensions: list[int | str], sizes: Mapping[str, int]) -> Shape:
    shape = [sizes.get(size, size) if isinstance(size, str) else size for size in dimensions]
    shape[:1] = [1 if isinstance(size, str) else size for size in shape[:1]]
    if unknown := [size for size in shape if isinstance(size, str)]:
        form = "x".join("N" if isinstance(size, str) else str(size) for size in shape)
        raise ModelError(
            f"the size of `{unknown[0]}` in the input `{name}` is not known; "
            f"give --shape {name}={form}, or --input {name}=FILE.npy"
        )
    return tuple(map(int, shape))
