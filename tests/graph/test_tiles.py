import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from ipu_graph import (
    IpuDevice,
    TileShardedArray,
    jit,
    lax,
    profile,
    tile_constant_replicated,
    tile_constant_sharded,
    tile_data_barrier,
    tile_gather,
    tile_map,
    tile_put_replicated,
    tile_put_sharded,
)
from tests.graph.samples import F32, I8, I32, N, ramp

TILES = (5, 0, 2)
X = ramp(3, 4, 130)


@pytest.fixture(params=["at once", "ipu", "cpu"])
def call(request):
    """A function of one array, as it is or as a body."""
    if request.param == "at once":
        return lambda function, x=X: function(x)
    return lambda function, x=X: jit(function, backend=request.param)(x)


def put(x, tiles=TILES):
    return tile_put_sharded(x, tiles)


@pytest.mark.parametrize(
    ("function", "tiles", "expected"),
    [
        (lambda x: put(x), TILES, X),
        (lambda x: tile_put_replicated(x, (1, 4)), (1, 4), np.stack([X, X])),
        (lambda x: tile_put_replicated(x[0, 0, 0], (1, 4)), (1, 4), [X.flat[0]] * 2),
        (lambda x: tile_constant_sharded(X, TILES), TILES, X),
        (lambda x: tile_constant_replicated(X[0], (1, 4)), (1, 4), np.stack([X[0], X[0]])),
        (lambda x: tile_gather(put(x), (2, 2, -3, 1), range(4)), (0, 1, 2, 3), X[[2, 2, 0, 1]]),
        (lambda x: put(put(x), (0, 2, 5)), (0, 2, 5), X),
        (lambda x: put(put(x).array.transpose(1, 0, 2), range(4)), (0, 1, 2, 3), X.swapaxes(0, 1)),
        (lambda x: put(x)[1], (0,), X[1:2]),
        (lambda x: put(x)[::-2], (2, 5), X[::-2]),
        (lambda x: put(x)[:2, 1:3], (5, 0), X[:2, 1:3]),
        (lambda x: put(x)[:, 2, 1:], TILES, X[:, 2, 1:]),
        (lambda x: put(x).reshape((3, -1)), TILES, X.reshape(3, -1)),
        (lambda x: tile_data_barrier(put(x)), TILES, X),
        (lambda x: tile_data_barrier(put(x), put(x[:1], (9,)))[1], (9,), X[:1]),
    ],
)
def test_data_goes_where_it_is_put(call, function, tiles, expected):
    for result in (call(function), call(lambda x: tile_map(lax.abs_p, function(x)))):
        assert result.tiles == tiles
        assert_array_equal(result, expected)
        expected = np.abs(expected)


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda x: put(x, (0, 1)), ValueError, "2 tiles need as many entries"),
        (lambda x: put(x, (0, 1, 1)), ValueError, "tile 1 is repeated"),
        (lambda x: put(x, (0, 1, 16)), ValueError, r"IpuDevice\(num_tiles=17\)"),
        (lambda x: put(x, (0, 1, -1)), ValueError, "no tile -1"),
        (lambda x: put(x, (0, 1, 2.0)), TypeError, "a tile id must be an integer"),
        (lambda x: put(x, 3), TypeError, "a sequence of tile ids"),
        (lambda x: tile_put_replicated(x, ()), ValueError, "at least one tile"),
        (lambda x: put(np.zeros(3)), TypeError, "not float64"),
        (lambda x: put(np.zeros((3, 0), F32)), ValueError, "at least one element"),
        (lambda x: put(x)[:, ::2], ValueError, "contiguous"),
        (lambda x: put(x)[:, :, :5], ValueError, "contiguous"),
        (lambda x: put(x)[3], IndexError, "outside an axis of 3"),
        (lambda x: put(x).reshape(4, -1), ValueError, "3 tiles need as many entries"),
        (lambda x: tile_gather(put(x), (0, 3), (0, 1)), IndexError, "index 3 is outside"),
        (lambda x: tile_gather(put(x), (0, 1.0), (0, 1)), IndexError, "not 1.0"),
        (lambda x: tile_gather(put(x), [slice(1)], (0,)), IndexError, "not slice"),
        (lambda x: tile_gather(put(x), (0,), (0, 1)), ValueError, "as many indices"),
        (lambda x: tile_map(lax.neg_p, x), TypeError, "tile_put_sharded"),
        (lambda x: tile_data_barrier(x), TypeError, "tile_put_sharded"),
        (lambda x: tile_map(np.sin, put(x)), KeyError, "abs_p, add_p"),
        (lambda x: tile_map(lax.neg_p), ValueError, "needs tiles="),
        (lambda x: tile_map(lax.add_p, put(x)), TypeError, "takes 2 arrays, not 1"),
        (lambda x: tile_map(lax.neg_p, put(x), axes=0), TypeError, "no attribute `axes`"),
        (lambda x: tile_map(lax.neg_p, put(x), tiles=(1,)), ValueError, "the same tiles"),
        (lambda x: tile_map(lax.add_p, put(x), put(x, (0, 2, 5))), ValueError, "the same tiles"),
        (lambda x: tile_map(lax.add_p, put(x), put(x)[:, :1]), ValueError, "does not broadcast"),
        (lambda x: tile_map(lax.add_p, put(x), put(X.astype(I32))), TypeError, "one dtype"),
        (lambda x: tile_map(lax.tanh_p, put(X.astype(I8))), TypeError, "takes float32, not int8"),
        (lambda x: tile_map(lax.reduce_sum_p, put(x)), TypeError, "needs the attribute `axes`"),
        (lambda x: tile_map(lax.reduce_sum_p, put(x), axes=(0,)), NotImplementedError, "last"),
        (lambda x: tile_map(lax.reduce_sum_p, put(x), axes=(2,)), ValueError, "not all among"),
    ],
)
def test_a_mistake_is_refused(call, function, error, message):
    with pytest.raises(error, match=message):
        call(function)


@pytest.mark.parametrize(
    ("numbers", "error"),
    [
        ((([1], [0]), ([], [])), ValueError),
        ((([2], [1]), ([], [])), ValueError),
        ((([1], [1]), ([0], [0])), NotImplementedError),
        ((([0, 1], [0, 1]), ([], [])), NotImplementedError),
    ],
)
def test_dot_general_refuses_what_it_cannot_contract(numbers, error):
    with pytest.raises(error, match="dot_general_p"):
        tile_map(lax.dot_general_p, put(X), put(X), dimension_numbers=numbers)


def test_a_sharded_array_describes_itself():
    x = TileShardedArray(X, list(TILES))
    assert (x.shape, x.dtype, x.size, x.tile_shape) == (X.shape, F32, X.size, (4, 130))
    assert (x.tiles, x.num_tiles, len(x)) == (TILES, 3, 3)
    with pytest.raises(dataclasses.FrozenInstanceError):
        x.tiles = (0, 1, 2)


def test_a_put_is_a_copy():
    x = X.copy()
    sharded = put(x)
    x[:] = 0
    assert_array_equal(sharded, X)


def test_a_bounded_handle_cannot_be_put():
    def body(x, *, n: N):
        return tile_put_replicated(x[:n], TILES)

    with pytest.raises(TypeError, match="is bounded"):
        jit(body)(X, n=1)


def test_a_graph_takes_a_sharded_array_with_its_tiles():
    negate = jit(lambda x: tile_map(lax.neg_p, x))
    for tiles in (TILES, (1, 2, 3)):
        result = negate(put(X, tiles))
        assert result.tiles == tiles
        assert_array_equal(result, -X)


def test_devices_nest():
    with IpuDevice(num_tiles=40):
        with IpuDevice(num_tiles=2), pytest.raises(ValueError, match="the device has 2"):
            put(X, (0, 1, 2))
        assert put(X, (0, 1, 39)).tiles == (0, 1, 39)


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda: IpuDevice(num_tiles=0), ValueError),
        (lambda: IpuDevice(backend="gpu"), ValueError),
        (lambda: IpuDevice(executor=4), TypeError),
        (lambda: jit(backend="gpu"), ValueError),
    ],
)
def test_a_bad_device_is_refused(make, error):
    with pytest.raises(error):
        make()


def test_tiles_beyond_those_with_a_core_keep_their_memory():
    x = ramp(140, 130)
    with IpuDevice(num_tiles=140), profile() as recorded:
        result = jit(lambda x: tile_map(lax.neg_p, tile_map(lax.abs_p, put(x, range(140)))))(x)
    assert_array_equal(result, -abs(x))
    assert len({entry.tile for entry in recorded.entries if entry.kernel == "abs"}) == 140


def test_a_constant_is_read_only():
    for constant in (tile_constant_sharded(X, range(3)), tile_constant_replicated(X, (1, 2))):
        with pytest.raises(ValueError, match="read-only"):
            constant.array[0] = 0
