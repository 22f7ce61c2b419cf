"""A kernel of one's own as a primitive, with two outputs, a constant, a temp and an attribute."""

from pathlib import Path

import numpy as np

from ipu_graph import ShapedArray, declare_ipu_tile_primitive, jit, tile_map, tile_put_sharded

TILES = (0, 2, 5)


@declare_ipu_tile_primitive("DemoVertex<{x}>", Path(__file__).with_name("demo_vertex.asm"))
def demo_vertex_p(x, scale_value=1.0):
    rows, columns = x.shape
    if x.dtype != np.float32 or columns > 128 or columns % 2:
        raise ValueError(f"the vertex takes float32 rows of an even length up to 128, not {x}")
    half = ShapedArray((rows, columns // 2), x.dtype)
    outputs = {"out0": half, "out1": half}
    constants = {"constant_scale": np.full(x.shape, 0.5, x.dtype)}
    return outputs, constants, {"tmp": x}, 8 * rows + 2


@demo_vertex_p.def_impl
def demo_vertex_in_numpy(x, scale_value):
    out0 = scale_value * 0.5 * x[:, ::2]
    return out0, -out0


def halve_and_scale(x):
    return tile_map(demo_vertex_p, tile_put_sharded(x, TILES), scale_value=3.0)


def main():
    x = np.arange(3 * 2 * 8, dtype=np.float32).reshape(3, 2, 8)
    out0, out1 = jit(halve_and_scale, backend="ipu")(x)
    expected0, expected1 = jit(halve_and_scale, backend="cpu")(x)
    np.testing.assert_array_equal(out0, expected0)
    np.testing.assert_array_equal(out1, expected1)
    print(f"out0 on tile {out0.tiles[0]}:\n{out0.array[0]}")


if __name__ == "__main__":
    main()
