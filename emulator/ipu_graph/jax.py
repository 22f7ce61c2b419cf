"""Tiles and graphs under `jax.jit`, where each call becomes a callback into the emulator.

Importing this makes `TileShardedArray` a pytree, whose tiles are static.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import io_callback

from ipu_graph.ir.recording import Recording
from ipu_graph.ir.sharded import is_traced, register_pytree
from ipu_graph.shapes import Array, ShapedArray


def staged(
    recording: Recording,
    run: Callable[[Sequence[Array], Mapping[str, Any]], list[Array]],
    arrays: Sequence[Any],
    values: Mapping[str, Any],
) -> Any:
    """The outputs of `run(arrays, values)`, as the traced function will have them."""
    traced = {name: value for name, value in values.items() if is_traced(value)}
    for name, value in traced.items():
        if value.shape or not jnp.issubdtype(value.dtype, jnp.integer):
            raise TypeError(f"{recording.name}: {name} must be an integer, not {jax.typeof(value)}")
    fixed = {name: value for name, value in values.items() if name not in traced}

    def callback(arrays: Sequence[Any], traced: Mapping[str, Any]) -> list[Array]:
        known = {name: np.asarray(value) for name, value in traced.items()}
        return run([np.asarray(array) for array in arrays], {**fixed, **known})

    shapes = [ShapedArray.of(output) for output in recording.outputs]
    # A state, and what lies past a bound, depend on the calls before.
    if recording.states or any(output.is_bounded for output in recording.outputs):
        return io_callback(callback, shapes, list(arrays), traced, ordered=True)
    return jax.pure_callback(callback, shapes, list(arrays), traced, vmap_method="sequential")


def is_tracing() -> bool:
    return is_traced(jnp.add(0, 0))


register_pytree()
