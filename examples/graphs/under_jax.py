"""JAX's primitives on JAX's arrays, at once and under `jax.jit`. It needs the extra `jax`."""

import jax
import jax.numpy as jnp

import ipu_graph.jax  # noqa: F401  # makes TileShardedArray a pytree
from ipu_graph import tile_map, tile_put_sharded


def negate(x):
    return tile_map(jax.lax.neg_p, tile_put_sharded(x, (0, 2, 5)))


def main():
    x = jnp.array([1, -2, 3], jnp.float32)
    for how, function in (("at once", negate), ("under jax.jit", jax.jit(negate))):
        result = function(x)
        print(f"{how}: {result.array} on {result.tiles}")


if __name__ == "__main__":
    main()
