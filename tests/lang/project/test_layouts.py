import numpy as np
import pytest

from ipu_emu.cases.tensor_layout import crop, pack, seeded
from ipu_lang.project import Layout

LOWEST = np.finfo(np.float32).min


def counting(shape):
    return np.arange(1, np.prod(shape) + 1, dtype=np.float32).reshape(shape)


@pytest.mark.parametrize(
    ("layout", "shape", "count", "place"),
    [
        (Layout(), (2, 3, 130), 12, lambda a, b, j: ((a * 3 + b) * 2 + j // 128, j % 128)),
        (Layout("transposed"), (130, 3), 6, lambda i, j: (j * 2 + i // 128, i % 128)),
        (Layout("channel_major"), (2, 3, 4, 5), 24, lambda b, g, k, n: (b * 12 + k * 3 + g, n)),
        (
            Layout("chunk_interleaved"),
            (3, 5, 64),
            9,
            lambda c, y, x: (y // 2 * 3 + c, y % 2 * 64 + x),
        ),
        (
            Layout("tiled", 2),
            (2, 3, 125),
            12,
            lambda c, y, x: ((c * 3 + y) * 2 + x // 124, x % 124),
        ),
        (Layout("tiled_guard"), (2, 3, 5), 9, lambda c, y, x: (c * 3 + y, x)),
        (Layout("lane0_rows"), (5,), 5, lambda i: (i, 0)),
        (
            Layout("conv_weight_groups"),
            (2, 15, 3, 3),
            4,
            lambda o, c, y, x: (o * 2 + c // 14, c % 14 * 9 + y * 3 + x),
        ),
    ],
)
def test_each_element_has_its_lane_and_the_rest_are_zero(layout, shape, count, place):
    tensor, expected = counting(shape), np.zeros((count, 128), np.float32)
    for index in np.ndindex(shape):
        expected[place(*index)] = tensor[index]
    assert layout.rows(shape) == count
    np.testing.assert_array_equal(pack(tensor, layout), expected, strict=True)
    np.testing.assert_array_equal(crop(expected, shape, layout), tensor, strict=True)


@pytest.mark.parametrize("padding", [0, 1, 40])
def test_a_halo_repeats_its_neighbours_and_frames_the_image(padding):
    image, layout, width = counting((2, 2, 130)), Layout("halo_tiled", padding), 128 - 2 * padding
    rows = pack(image, layout)
    tiles = rows.reshape(2, 2 + 2 * padding, -(-130 // width), 128)
    for c, line, tile, lane in np.ndindex(tiles.shape):
        y, x = line - padding, tile * width + lane - padding
        inside = 0 <= y < 2 and 0 <= x < 130
        assert tiles[c, line, tile, lane] == (image[c, y, x] if inside else LOWEST)
    rows[:, :padding] = rows[:, 128 - padding :] = 0
    np.testing.assert_array_equal(crop(rows, image.shape, layout), image)


def test_values_are_clamped_and_spare_lanes_take_the_pad():
    assert pack([-1e300, 3], Layout(pad=-7))[0, :4].tolist() == [LOWEST, 3, -7, -7]


def test_a_shape_that_does_not_suit_is_named():
    with pytest.raises(ValueError, match=r"w dividing 128, not the shape \[1, 2, 3\]"):
        pack(np.zeros((1, 2, 3)), Layout("chunk_interleaved"))


def test_seeded_data_is_the_generators_stream_in_c_order():
    expected = np.random.default_rng(7).uniform(-1, 3, 6)
    np.testing.assert_allclose(seeded(7, (2, 3), (-1, 3)).reshape(-1), expected, rtol=1e-15)
