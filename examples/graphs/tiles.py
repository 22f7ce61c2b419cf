"""Putting arrays on tiles, moving them, and running a primitive on each shard."""

import numpy as np

from ipu_graph import (
    jit,
    lax,
    tile_constant_replicated,
    tile_gather,
    tile_map,
    tile_put_replicated,
    tile_put_sharded,
)

TILES = (0, 2, 5)


@jit(backend="ipu")
def negate(x):
    return tile_map(lax.neg_p, tile_put_sharded(x, TILES))


@jit
def blend_with_neighbour(x):
    """Each tile averages its row with that of the next tile."""
    rows = tile_put_sharded(x, TILES)
    neighbours = tile_gather(rows, (1, 2, 0), TILES)
    half = tile_constant_replicated(np.full(x.shape[1], 0.5, np.float32), TILES)
    return tile_map(lax.mul_p, tile_map(lax.add_p, rows, neighbours), half)


def main():
    v = np.arange(20, dtype=np.float32).reshape(4, 5)
    replicated, sharded = tile_put_replicated(v, (1, 2, 5)), tile_put_sharded(v, (1, 2, 5, 8))
    print(f"replicated: {replicated.shape} on {replicated.tiles}")
    print(f"sharded: {sharded.shape} on {sharded.tiles}, and its middle on {sharded[1:3].tiles}")

    negated = negate(np.array([1, -2, 3], np.float32))
    print(f"negated: {negated.array} on {negated.tiles}")

    blended = blend_with_neighbour(v[:3])
    np.testing.assert_array_equal(blended, (v[:3] + np.roll(v[:3], -1, axis=0)) / 2)
    print(f"blended: {blended.array[0]} on tile 0")


if __name__ == "__main__":
    main()
