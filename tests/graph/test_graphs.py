import pickle
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ipu_graph import (
    CompileError,
    Graph,
    IpuDevice,
    Scratchpad,
    clamp,
    jit,
    lax,
    state,
    tile_map,
    tile_put_sharded,
    weight,
)
from ipu_graph.operators import AXPY, GEMM, Copy, ReLU, Softmax
from tests.graph.samples import (
    F32,
    I8,
    I32,
    BoundedRelu,
    N,
    Write,
    launches,
    narrowed,
    ramp,
    widened,
)

X = ramp(256)
ROWS = ramp(8, 130)


@pytest.fixture(params=["ipu", "cpu"])
def backend(request):
    with IpuDevice(backend=request.param):
        yield request.param


def test_one_image_serves_every_bound(backend, monkeypatch):
    graph = BoundedRelu()
    compiled = graph.compile(x=(256,))
    monkeypatch.setattr("ipu_graph.compiler.image.assemble", None)
    expected = np.zeros(256, F32)
    for count, n in enumerate((0, 129, 1, 256, 127, 128, np.int64(16), 0)):
        expected[:n] = np.maximum(X + count, 0)[:n]
        result = graph(X + count, n=n)
        assert_array_equal(result, expected)
        assert_array_equal(graph.reference(X + count, n=n), expected[:n])
        result[:] = -1  # a copy
    assert list(graph.versions.values()) == [compiled]
    assert (graph.last_profile is None) == (backend == "cpu")


def test_the_body_runs_once_for_each_set_of_shapes():
    seen = []

    @jit
    def graph(x):
        seen.append((x.shape, x.dtype))
        return ReLU.step(x)

    graph.record(x=(256,))
    for x in (X, X, X[:5], X.astype(I32)):
        assert_array_equal(graph(x), graph.reference(x))
    assert seen == [((256,), F32), ((5,), F32), ((256,), I32)]
    assert graph.compile(x=((256,), I32)) is list(graph.versions.values())[2]


def test_a_call_follows_the_device_of_its_with_or_else_of_compile():
    graph = jit(lambda x: ReLU.step(x, tiles=(20,)))
    graph.compile(dev=IpuDevice(num_tiles=32), x=(256,))
    graph(X)
    assert {entry.tile for entry in graph.last_profile.entries} == {20}
    with IpuDevice(num_tiles=32, backend="cpu"):
        graph(X)
    assert graph.last_profile is None
    with IpuDevice(), pytest.raises(ValueError, match="no tile 20"):
        graph(X)


def test_both_styles_mix_and_operators_follow_their_operands(backend):
    @jit
    def graph(x, y, *, n: N):
        h = tile_map(lax.neg_p, tile_put_sharded(x, (3, 1, 2, 7)))
        return AXPY.step(ReLU.step(h.array[:n]), y[:n], scalar_factor=2.0)

    x, y = ramp(2, 4, 256)
    assert_array_equal(graph(x, y, n=3)[:3], (2 * np.maximum(-x, 0) + y)[:3])
    steps = graph.record(x=x, y=y).steps
    assert [step.name for step in steps] == ["neg", "ReLU", "AXPY"]
    assert {step.tiles for step in steps} == {(3, 1, 2, 7)}


def test_a_graph_in_a_body_is_inlined(backend):
    inner = BoundedRelu()

    @jit
    def outer(x, *, n: N = 5):
        return inner(x, n=2 * n), inner(-x, n=3)

    first, second = outer.reference(X)
    assert (first.shape, second.shape) == ((10,), (3,))
    assert_array_equal(outer(X)[1], np.where(np.arange(256) < 3, -X, 0))
    assert not inner.versions


@pytest.mark.parametrize(
    "formula",
    [
        lambda x: x + x * x - ROWS,
        lambda x: 2 * x - 1.5,
        lambda x: ROWS - -x,
        lambda x: x @ x.T,
        lambda x: ROWS.T[:3] @ x,
        lambda x: x @ x[0],
        lambda x: x[:, 0] @ x,
        lambda x: x[1] @ x[-1],
        lambda x: x[2, 3] * x[..., 4][5],
    ],
)
def test_arithmetic_on_handles_is_that_of_numpy(backend, formula):
    result = jit(formula)(ROWS)
    assert result.shape == np.shape(formula(ROWS))
    assert_allclose(result, formula(ROWS), rtol=1e-6)


@pytest.mark.parametrize("dtype", [F32, I32, I8])
@pytest.mark.parametrize(
    "formula",
    [
        lambda x: x * 3,
        lambda x: -7 * x,
        lambda x: x + 100,
        lambda x: 100 + x,
        lambda x: x - -128,
        lambda x: -128 - x,
        lambda x: -x,
    ],
)
def test_a_number_takes_one_line_whatever_the_other_operand(backend, formula, dtype):
    @jit
    def graph(x, *, n: N):
        return formula(x[:n])

    x = ramp(8, 130, dtype=dtype)
    assert_array_equal(graph(x, n=7)[:7], narrowed(formula(widened(x[:7])), dtype), strict=True)
    assert [buffer.lines for buffer in graph.compile(x=x).image.constants] == [1]


@pytest.mark.parametrize("dtype", [F32, I32, I8])
@pytest.mark.parametrize("columns", [(), (5,), (300,)])
def test_a_bounded_vector_multiplies_as_many_rows(backend, dtype, columns):
    @jit
    def graph(p, v, *, n: N):
        return Copy.step(p[:n], num_tiles=2) @ v[:n]

    p, v = ramp(260, dtype=dtype) // 10, ramp(260, *columns, dtype=dtype)
    graph.compile(p=p, v=v, check=True)
    if dtype == F32:
        graph(p * np.nan, v * np.nan, n=260)  # what stays past a later bound must not count
    for n in (0, 1, 2, 127, 128, 129, 256, 260):
        assert_array_equal(graph(p, v, n=n), widened(p[:n]) @ widened(v[:n]))


def test_attention_over_a_cache_costs_only_its_valid_rows():
    keys, values, query = np.random.default_rng(0).standard_normal((3, 300, 64), F32)

    @jit
    def attend(query, *, n: N):
        return Softmax.step(weight(keys)[:n] @ query * 0.125) @ weight(values)[:n]

    for n in (200, 7):
        scores = np.exp(keys[:n] @ query[0] / 8)
        assert_allclose(attend(query[0], n=n), scores / scores.sum() @ values[:n], atol=1e-5)
        assert launches(attend.last_profile)[-1].cycles < n + 10


@pytest.mark.parametrize(
    ("view", "allowed"),
    [
        (lambda x, i: x[i], range(8)),
        (lambda x, i: x[i, 1:5], range(8)),
        (lambda x, i: x[i : i + 3], range(6)),
        (lambda x, i: x[i - 2 : i], range(2, 9)),
        (lambda x, i: x[2 * i : 2 * (i + 1)], range(4)),
        (lambda x, i: x[i : i + i], range(5)),
        (lambda x, i: x[: 8 - i], range(9)),
        (lambda x, i: x[: i % 3 + i // 2], range(-1, 11)),
        (lambda x, i: x[: clamp(i, 1, 4)], range(-1, 11)),
        (lambda x, i: x[:i][:2], range(2, 9)),
        (lambda x, i: x[:i][i - 1], range(1, 9)),
        (lambda x, i: x[:i, 3], range(9)),
        (lambda x, i: x[: 8 // i], range(1, 11)),
    ],
)
def test_per_call_indices_are_checked_and_then_followed(backend, view, allowed):
    @jit
    def graph(x, *, i: N):
        return ReLU.step(view(Copy.step(x, num_tiles=3), i))

    for i in range(-1, 11):
        if i in allowed:
            expected = np.maximum(view(ROWS, i), 0)
            assert_array_equal(graph(ROWS, i=i)[: len(expected)], expected)
            assert_array_equal(graph.reference(ROWS, i=i), expected)
        else:
            for call in (graph, graph.reference):
                with pytest.raises(IndexError, match=r"^graph: .*(is -?\d+, outside|by zero)"):
                    call(ROWS, i=i)


@pytest.mark.parametrize(
    ("arrays", "values", "error", "message"),
    [
        ([X], {"n": 300}, IndexError, r"^BoundedRelu: n is 300, outside \[0, 256\]$"),
        ([X], {"n": -1}, IndexError, "n is -1"),
        ([X], {"n": 2**40}, IndexError, "outside"),
        ([X], {}, TypeError, "needs the per-call value `n`"),
        ([X], {"n": 1, "m": 1}, TypeError, "no per-call value `m`"),
        ([X], {"n": 16.0}, TypeError, "n must be an integer"),
        ([X], {"n": True}, TypeError, "n must be an integer"),
        ([X, X], {"n": 1}, TypeError, r"takes the arrays \(x\), but got 2"),
        ([X.astype(float)], {"n": 1}, TypeError, "not float64"),
        ([[1.0, 2.0]], {"n": 1}, TypeError, "not float64"),
    ],
)
def test_a_bad_call_is_refused(backend, arrays, values, error, message):
    for call in (BoundedRelu(), BoundedRelu().reference):
        with pytest.raises(error, match=message):
            call(*arrays, **values)


def test_a_value_must_fit_its_type():
    def body(x, *, n: "Scratchpad[np.uint8]"):
        return ReLU.step(x[:n])

    with pytest.raises(ValueError, match="n is 256, which uint8 cannot hold"):
        jit(body)(X, n=256)


@pytest.mark.parametrize("shapes", [{}, {"x": (4,), "y": (4,)}, {"x": 4}, {"x": ((4,), float)}])
def test_compile_refuses_bad_shapes(shapes):
    with pytest.raises(TypeError):
        BoundedRelu().compile(**shapes)


@pytest.mark.parametrize(
    "parameters",
    [
        "*, n",
        "*, n: int",
        "*, n: Scratchpad",
        "*, n: Scratchpad[np.float32]",
        "*, n: Scratchpad[np.int64]",
        "*, tile_index: Scratchpad[np.int32]",
        "n: Scratchpad[np.int32]",
        "*others",
    ],
)
def test_a_bad_signature_is_refused_when_the_class_is_defined(parameters):
    with pytest.raises(TypeError, match=r"^Bad: "):
        exec(
            f"class Bad(Graph):\n def body(self, x, {parameters}): ...",
            {**globals(), "Graph": Graph, "Scratchpad": Scratchpad},
        )


@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        (lambda x, n: x, TypeError, "returns the input `x`"),
        (lambda x, n: 5, TypeError, "must return a handle"),
        (lambda x, n: x + x if n else x, TypeError, "known only when the graph is called"),
        (lambda x, n: range(n), TypeError, "known only when the graph is called"),
        (lambda x, n: x[: n * 0.5], TypeError, "must be an integer"),
        (lambda x, n: x * n, TypeError, "cannot be an operand"),
        (lambda x, n: np.asarray(x), TypeError, "has no data"),
        (lambda x, n: x[n:], IndexError, "a per-call slice is"),
        (lambda x, n: x[1:n], IndexError, "a per-call slice is"),
        (lambda x, n: x[:n:2], IndexError, "a per-call slice is"),
        (lambda x, n: x[:, :n], IndexError, "only axis 0"),
        (lambda x, n: x[2:2], IndexError, "at least one entry"),
        (lambda x, n: x[:n][-1], IndexError, "is bounded"),
        (lambda x, n: x[:n].T, ValueError, "is bounded"),
        (lambda x, n: x[:n].reshape(-1), ValueError, "is bounded"),
        (lambda x, n: x[:n] + x, ValueError, "needs operands with the same bound"),
        (lambda x, n: x[:n] + x[: n + 1], ValueError, "needs operands with the same bound"),
        (lambda x, n: x + x[0], ValueError, "does not broadcast"),
        (lambda x, n: x.broadcast_to((8, 2)), ValueError, "broadcasting cannot give"),
        (lambda x, n: weight(X.astype(I32)) * 0.5, TypeError, "not an element"),
        (lambda x, n: weight(X.astype(I8)) * 300, TypeError, "not an element"),
        (lambda x, n: x * 1e99, TypeError, "not an element"),
        (lambda x, n: x * "f", TypeError, "not an element"),
        (lambda x, n: x[:n, 0] @ x, ValueError, "needs operands with the same bound"),
        (lambda x, n: x[:, 0] @ x[:n], ValueError, "needs operands with the same bound"),
        (lambda x, n: x[0][:n] @ x[:n], ValueError, "cannot multiply"),
        (lambda x, n: Copy.step(x, x), TypeError, "not to the input `x`"),
        (lambda x, n: Copy.step(x, weight(ROWS)), TypeError, "not to the weight"),
        (lambda x, n: Copy.step(x, state((8, 3))), ValueError, "cannot write"),
        (lambda x, n: Copy.step(x, state((8, 130), I32)), TypeError, "one dtype"),
        (lambda x, n: Copy.step(x, state((130,)).broadcast_to(x.shape)), TypeError, "broadcast"),
        (lambda x, n: Copy.step(x[:n], state((8, 130))[: n + 1]), ValueError, "the same bound"),
        (lambda x, n: Copy.step(x, state((8, 130), tiles=(16,))), ValueError, "no tile 16"),
    ],
)
def test_a_bad_body_is_refused(body, error, message):
    @jit
    def graph(x, *, n: N):
        return body(x, n)

    with pytest.raises(error, match=message):
        graph.compile(x=ROWS)
    assert not graph.versions


def test_a_handle_is_of_no_use_in_another_body():
    kept = []
    jit(lambda x: kept.append(x))(X)
    with pytest.raises(TypeError, match="another run of a body"):
        jit(lambda x: x + kept[0])(X)


@pytest.mark.parametrize(("tiles", "dtype"), [((0,), F32), ((4, 1, 2), I32), ((3,), I8)])
def test_a_state_lasts_across_calls_versions_and_backends(tiles, dtype):
    graph, expected = Write(tiles, dtype), np.zeros((100, 130), dtype)
    calls = [(8, 30, 8, "ipu"), (8, 98, 2, "ipu"), (3, 0, 3, "ipu"), (8, 33, 5, "cpu")]
    for length, start, rows, backend in [*calls, (8, 100, 0, "ipu"), (3, 66, 3, "ipu")]:
        x = ramp(length, 130, dtype=dtype)
        expected[start : start + rows] = x[:rows]
        with IpuDevice(backend=backend):
            assert_array_equal(graph(x, start=start, rows=rows), expected)
        for version in graph.versions.values():
            assert_array_equal(version.read(graph.cache), expected)
    assert not graph.reference(x, start=0, rows=0).any()


def test_a_refused_call_leaves_a_state_untouched(backend):
    graph = Write()
    for call in (graph, graph.reference):
        before = call(ROWS, start=92, rows=8)
        with pytest.raises(IndexError, match=r"^Write: start \+ rows is 101, outside \[0, 100\]$"):
            call(ROWS + 1, start=93, rows=8)
        for x, start, rows in [(ROWS, -1, 2), (ROWS, 0, 9), (ROWS, 0, 1.0), (ROWS[:, :5], 0, 1)]:
            with pytest.raises((IndexError, TypeError, ValueError)):
                call(x, start=start, rows=rows)
        assert_array_equal(call(ROWS, start=0, rows=0), before)


@pytest.mark.parametrize("tiles", [(0,), (0, 1)])
def test_a_step_sees_a_state_as_it_is_then(backend, tiles):
    total = state((2, 130), tiles=tiles)

    @jit
    def graph(x):
        before = tile_put_sharded(total, (0, 1))
        Copy.step(total + x, total)
        Copy.step(total[0, :2], total.T[129])
        return before, total

    expected = np.zeros((2, 130), F32)
    for _ in range(3):
        before, after = graph(ROWS[:2])
        assert_array_equal(before, expected)
        expected += ROWS[:2]
        expected.T[129] = expected[0, :2]
        assert_array_equal(after, expected)


def test_each_graph_has_its_own_states_and_takes_calls_one_at_a_time():
    count = state((), I32)
    first, second = (jit(lambda: Copy.step(count + 1, count)) for _ in range(2))
    with ThreadPoolExecutor(4) as threads:
        counts = threads.map(lambda _: int(first()), range(40))
    assert sorted(counts) == list(range(1, 41))
    assert second() == 1


def test_the_reference_takes_calls_one_at_a_time_too():
    class SlowCopy(Copy):
        def reference(self, src):
            time.sleep(0.002)
            return src

    count = state((), I32)
    graph = jit(lambda: Copy.step(SlowCopy.step(count) + 1, count))
    with ThreadPoolExecutor(4) as threads:
        counts = threads.map(lambda _: int(graph.reference()), range(12))
    assert sorted(counts) == list(range(1, 13))


def test_read_takes_only_a_state_of_the_graph():
    compiled = Write().compile(x=ROWS)
    with pytest.raises(TypeError, match="what state"):
        compiled.read(weight(X))
    with pytest.raises(ValueError, match="does not use the state"):
        compiled.read(state((3,)))


def test_a_weight_is_loaded_once_and_is_a_copy():
    data = ROWS.copy()
    w = weight(data)
    data[:] = 0
    graph = jit(lambda x: x + w)
    assert_array_equal(graph(ROWS), 2 * ROWS)
    assert sum(entry.bytes_in for entry in graph.last_profile.entries) == ROWS.nbytes


def test_a_long_chain_needs_one_kernel_and_two_working_buffers():
    def chain(x):
        for _ in range(1100):
            x = ReLU.step(x)
        return x

    image = jit(chain).compile(x=ROWS).image
    assert len(image.kernels) == 1
    assert image.layout[0].peak_bytes == 3 * 16 * 512  # the third is the output


def test_int8_products_feed_an_int32_kernel_beyond_the_reach_of_int8():
    a, b, large = ramp(3, 130, dtype=I8), ramp(130, 5, dtype=I8), weight(ramp(5000, 5, dtype=I32))
    graph = jit(lambda a: Copy.step(large)[:3] + ReLU.step(GEMM.step(a, b)))
    assert_array_equal(graph(a), ramp(3, 5) + np.maximum(a.astype(I32) @ b, 0))
    assert launches(graph.last_profile)[0].kernel == "matmul"


def test_a_huge_shape_is_refused_before_any_memory_is_taken():
    with pytest.raises(CompileError, match="no room"):
        jit(lambda x: ReLU.step(ReLU.step(x).T)).compile(x=(10**6, 10**6))


@pytest.mark.parametrize(("dtype", "most"), [(F32, 8191), (I8, 2047)])
def test_a_tile_can_be_filled_and_no_more(dtype, most):
    x = ramp(most, 2, dtype=dtype)
    assert_array_equal(ReLU()(x), np.maximum(x, 0))
    x = ramp(most + 1, 2, dtype=dtype)
    with pytest.raises(CompileError, match=rf"tile 3 has no room .* {(most + 1) * 512:,} bytes"):
        ReLU(tiles=(3,))(x)
    assert_array_equal(ReLU(num_tiles=2)(x), np.maximum(x, 0))


class Stateless(Graph):
    def __init__(self):
        self.bias = weight(np.ones(4, np.float32))

    def body(self, x):
        return x + self.bias


class Stateful(Graph):
    def __init__(self):
        self.last = state((4,))

    def body(self, x):
        Copy.step(x, self.last)


def test_a_graph_that_has_run_can_be_pickled_unless_it_would_lose_its_states():
    x, stateless, stateful = np.arange(4, dtype=np.float32), Stateless(), Stateful()
    stateless(x)
    stateful(x)
    assert pickle.loads(pickle.dumps(stateless))(x).tolist() == [1, 2, 3, 4]
    with pytest.raises(TypeError, match="Stateful has states"):
        pickle.dumps(stateful)
