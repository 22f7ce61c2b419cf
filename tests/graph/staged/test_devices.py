"""Bounds, states, tiles, vertices and large weights on a 2026.10 device."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ipu_emu.core.quantization import snr
from ipu_graph import (
    CompileError,
    IpuDevice,
    Scratchpad,
    TileFault,
    declare_ipu_tile_primitive,
    jit,
    lax,
    profile,
    state,
    tile_gather,
    tile_map,
    tile_put_sharded,
    weight,
)
from ipu_graph import operators as ops
from tests.graph.staged.test_operators_2026_10 import layer_norm, normal, softmax, stored

N = Scratchpad[np.int32]
SCALE = """{# ipu:vertex
input  x: float32[256]
output y: float32[256]
attribute factor: float = 2.0
#}
# ipu: isa=2026.10
    SET lr0 cr0;; SET lr1 cr0;; SET lr2 {{ half(factor.lane) }};;
    LD.MULT r0 lr0 {{ factor.base }};;
line:
    LD.MULT.CYCLIC lr1 {{ x.base }} lr0;;
    MULT.RC.VE lr0 lr2 0 lr0 cr15.L {{ x.qf }};;
    ACC.ADD.FIRST;;
    ACTIVATE.QUANTIZE identity {{ ds(128) }} cr15.H {{ y.base }} lr1;;
    INC lr1 1;;
    BLT.S lr1 {{ cr(x.lines) }} line;;
    HALT;;
"""


@pytest.fixture(params=["fp32", "nx8", "cpu"])
def close(request):
    """Enter a device, and give the test of a result that suits its format."""
    settings = {"backend": "cpu"} if request.param == "cpu" else {"format": request.param}

    def assert_close(actual, wanted):
        assert actual.shape == wanted.shape
        assert snr(actual, wanted) >= (110 if request.param == "fp32" else 25)

    with IpuDevice(isa="2026.10", **settings):
        yield assert_close


def cycles(graph):
    return sum(entry.cycles for entry in graph.last_profile.entries)


def with_nans(x, n):
    """What lies past a bound must not matter."""
    return np.concatenate([x[:n], np.full_like(x[n:], np.nan)])


@pytest.mark.slow
def test_one_compilation_of_attention_serves_every_length(close):
    @jit
    def attend(q, k, v, *, n: N):
        return ops.Softmax.step(stored(q[:n]) @ stored(k[:n]).T, scale=0.25) @ v[:n]

    q, k, v = normal(3, 150, 16)
    for n in (150, 1, 129, 128, 40, 0):
        result = attend(*(with_nans(x, n) for x in (q, k, v)), n=n)[:n]
        close(result, softmax(q[:n] @ k[:n].T / 4) @ v[:n] if n else result[:0])
    assert len(attend.versions) == 1


def test_a_shorter_call_takes_fewer_cycles():
    @jit
    def product(a, b, *, n: N):
        return a[:, :n] @ b[:n]

    taken = []
    with IpuDevice(isa="2026.10"):
        for n in (500, 50):
            product(normal(8, 500), normal(500, 128), n=n)
            taken.append(cycles(product))
    assert taken[0] < 8 * 500 * 1.1 and taken[1] < 8 * 50 * 1.3


@pytest.mark.parametrize(
    ("body", "function"),
    [
        (lambda x: x * 2 + 1, lambda x: x * 2 + 1),
        (ops.LayerNorm.step, layer_norm),
        (ops.ReduceMean.step, lambda x: x.mean(-1)),
        (lambda x: ops.ReduceMax.step(x - 9), lambda x: x.max(-1) - 9),
        (lambda x: ops.ReduceSum.step(stored(x.T), axes=(0,)), lambda x: x.sum(-1)),
    ],
    ids=["elementwise", "layer norm", "mean", "maximum", "sum across rows"],
)
def test_the_last_axis_may_be_bounded(close, body, function):
    @jit
    def graph(x, *, n: N):
        return body(stored(x)[:, :n])

    x = normal(30, 200) + 1
    for n in (200, 130, 7):
        wanted = function(x[:, :n])
        close(graph(x, n=n)[tuple(map(slice, wanted.shape))], wanted)


def test_a_cache_is_written_at_a_position_and_read_up_to_it(close):
    keys = state((140, 2, 40), name="keys")

    @jit
    def step(key, query, *, at: N):
        ops.Copy.step(key, keys[at])
        return query @ keys[: at + 1].transpose(1, 2, 0)

    all_keys, query = normal(3, 2, 40), normal(2, 3, 40)
    for at, key in enumerate(all_keys):
        scores = step(key, query, at=at)
    close(scores[..., :3], query @ all_keys.transpose(1, 2, 0))


def test_parts_of_rows_and_bounded_windows_of_a_state_are_written(close):
    table, vector = state((6, 200)), state((140,))
    wanted, wanted_vector = np.zeros((6, 200)), np.zeros(140)

    @jit
    def write(x, *, at: N, n: N):
        ops.Copy.step(x[:, :100], table[1:5, 60:160])
        ops.Copy.step(x[0, :9], table[at, 3:12])
        ops.Copy.step(stored(x)[:n], table[at + 1 : at + 1 + n])
        ops.Copy.step(x[1][:n], vector[127 + at : 127 + at + n])
        return table * 1, vector[126 + at : 130 + at] + 0

    for at, n in ((0, 1), (3, 2)):
        x = normal(4, 200)
        wanted[1:5, 60:160] = x[:, :100]
        wanted[at, 3:12] = x[0, :9]
        wanted[at + 1 : at + 1 + n] = x[:n]
        wanted_vector[127 + at : 127 + at + n] = x[1, :n]
        whole, part = write(x, at=at, n=n)
        close(whole, wanted)
        close(part, wanted_vector[126 + at : 130 + at])


def test_embedding_picks_rows_and_refuses_a_bad_index(close):
    table = normal(20, 130)
    graph = jit(lambda ids: ops.Embedding.step(table, ids) * 2)
    close(graph(np.array([3, -1], np.int32)), 2 * table[[3, -1]])
    with pytest.raises(IndexError, match="20"):
        graph(np.array([3, 20], np.int32))


def test_the_tile_api_runs_each_shard_on_its_tile(close):
    x, w = normal(3, 4, 130), normal(3, 130, 5)
    sharded = tile_put_sharded(x, (0, 2, 5))
    with profile() as recorded:
        total = tile_map(lax.add_p, sharded, tile_gather(sharded, (1, 2, 0), sharded.tiles))
    close(total.array, x + x[[1, 2, 0]])
    assert {entry.tile for entry in recorded.entries} in ({0, 2, 5}, set())
    close(tile_map(lax.reduce_max_p, sharded, axes=(0, 1)).array, x.max((1, 2)))
    numbers = (([1], [0]), ([], []))
    weights = tile_put_sharded(w, sharded.tiles)
    close(tile_map(lax.dot_general_p, sharded, weights, dimension_numbers=numbers).array, x @ w)
    close(tile_map(lax.neg_p, tile_put_sharded(x[:, 0, 0], sharded.tiles)).array, -x[:, 0, 0])


def scale_primitive(folder, source=SCALE, **options):
    (folder / "scale.asm").write_text(source)

    @declare_ipu_tile_primitive("Scale", folder / "scale.asm", **options)
    def scale_p(x):
        return {"y": x}, None, None, x.size

    scale_p.def_impl(lambda x, factor: factor * x)
    return scale_p


@pytest.mark.parametrize("optimize", [False, True])
def test_a_users_vertex_runs(close, tmp_path, optimize):
    x = normal(2, 20 * 128)
    with profile() as recorded:
        y = tile_map(
            scale_primitive(tmp_path, optimize=optimize), tile_put_sharded(x, (1, 3)), factor=0.5
        )
    close(y.array, x / 2)
    assert all((e.cycles < 30) == optimize for e in recorded.entries if e.kernel)


@pytest.mark.parametrize("comment", ["# ipu: isa=2026.10\n", ""])
def test_a_vertex_of_the_wrong_revision_is_called_that(tmp_path, comment):
    primitive = scale_primitive(tmp_path, SCALE.replace("# ipu: isa=2026.10\n", comment))
    with pytest.raises(
        CompileError, match=r"vertex of revision 2026\.10, and the device's is 2026\.08"
    ):
        tile_map(primitive, tile_put_sharded(normal(1, 256), (0,)), factor=2.0)


def test_a_stray_store_is_a_fault_with_check(tmp_path):
    primitive = scale_primitive(tmp_path, SCALE.replace("cr(x.lines)", "cr(x.lines + 1)"))
    graph = jit(lambda x: tile_map(primitive, tile_put_sharded(x, (0,)), factor=2.0))
    graph.compile(dev=IpuDevice(isa="2026.10"), check=True, x=(1, 256))
    with pytest.raises(TileFault, match="outside the kernel's outputs"):
        graph(normal(1, 256))


@pytest.mark.parametrize("format", ["fp32", "nx8"])
def test_tiles_and_executors_give_the_same_bits_and_share_the_weight(format):
    x, w = normal(6, 130), weight(normal(130, 512))

    def run(tiles, executor=None):
        graph = jit(lambda x: ops.GELU.step(ops.GEMM.step(x, w, num_tiles=tiles)))
        with IpuDevice(isa="2026.10", format=format, executor=executor):
            return graph(x), graph.last_profile

    (one, alone), (four, spread) = run(1), run(4)
    with ThreadPoolExecutor(2) as executor:
        assert one.tobytes() == four.tobytes() == run(4, executor)[0].tobytes()
    assert spread.total_cycles < alone.total_cycles / 3
    assert sum(e.bytes_in for e in spread.entries) < 1.2 * sum(e.bytes_in for e in alone.entries)


def test_a_weight_larger_than_a_tile_streams_and_is_split_by_k():
    x, w = normal(2, 17000), normal(17000, 130)
    graph = jit(lambda x: x @ weight(w, "huge"))
    with IpuDevice(isa="2026.10", format="fp32"):
        assert snr(graph(x), x.astype(float) @ w) > 100
    assert cycles(graph) < 1.1 * 2 * 2 * 17000


@pytest.mark.slow
def test_reductions_longer_than_a_tile_take_two_levels():
    x = normal(5000, 130)
    with IpuDevice(isa="2026.10", format="fp32"):
        assert snr(ops.ReduceSum(axes=(0,))(x), x.astype(float).sum(0)) > 100
        assert ops.ReduceMax()(x.ravel()) == x.max()


def test_a_step_or_a_weight_may_choose_its_format():
    x, w = normal(4, 128), normal(128, 128)

    def error(step=None, stored=None):
        with IpuDevice(isa="2026.10", format="e2"):
            return snr(
                jit(lambda x: ops.GEMM.step(x, weight(w, format=stored), format=step))(x), x @ w
            )

    assert error() > error(step="e6") + 10 and error() > error(stored="e6") + 10


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"format": "nx8"}, 'needs IpuDevice\\(isa="2026.10"\\)'),
        ({"isa": "2026.03"}, "run on the revisions 2026.08 and 2026.10"),
        ({"isa": "2026.10", "format": "e9"}, "unknown format 'e9'"),
    ],
)
def test_a_wrong_device_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        IpuDevice(**settings)


def test_what_a_device_cannot_do_is_named():
    x = normal(2, 4)
    with pytest.raises(NotImplementedError, match=r'LayerNorm needs IpuDevice\(isa="2026.10"\)'):
        ops.LayerNorm()(x)
    with IpuDevice(isa="2026.10"):
        with pytest.raises(TypeError, match="takes float32 on this device, not int8"):
            ops.ReLU()(x.astype(np.int8))
        with pytest.raises(ValueError, match=r"`input 0` has a NaN at \[1, 0\]"):
            ops.ReLU()(with_nans(x, 1))
        with pytest.raises(TypeError, match="mask must be an input or a weight"):
            jit(lambda x: ops.Softmax.step(x, x + 1))(x)
