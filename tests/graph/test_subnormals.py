"""XLA flushes subnormals to zero in a callback, and that changes none of our results."""

import ctypes
import platform
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from ipu_emu.core import float_mode
from ipu_emu.core.float_mode import flushes_subnormals, gradual_underflow
from ipu_emu.engines import tiering
from ipu_graph import IpuDevice, jit, lax, state, tile_map, tile_put_sharded
from ipu_graph.operators import GEMM, Copy

pytestmark = pytest.mark.tools
both_backends = pytest.mark.parametrize("backend", ["ipu", "cpu"])

TINY = np.float32([[1e-20, 1e-39, -1e-39, 1e-45], [2e-38, 1.5e-38, -3e-23, 1.0]])


@pytest.fixture
def jax():
    import jax

    return jax


def bits(array):
    return np.asarray(array).view(np.uint32)


def in_callback(jax, function):
    """Call `function` from a user's own callback, and return its result."""
    results = []

    def callback():
        assert flushes_subnormals()
        results.append(function())
        assert flushes_subnormals()

    jax.jit(lambda: jax.debug.callback(callback))()
    jax.effects_barrier()
    return results[0]


@both_backends
@pytest.mark.parametrize(
    "primitive",
    [p for p in vars(lax).values() if isinstance(p, lax.ElementwisePrimitive)],
    ids=repr,
)
def test_a_primitive_gives_the_bits_of_an_eager_call(jax, backend, primitive):
    def mapped(x):
        operands = [tile_put_sharded(x, (0, 1))] * primitive.arity
        return tile_map(primitive, *operands).array

    with IpuDevice(backend=backend):
        assert_array_equal(bits(jax.jit(mapped)(TINY)), bits(mapped(TINY)))


@both_backends
def test_transformations_keep_subnormals(jax, backend):
    square = jit(lambda x: x * x, backend=backend)
    for function in (
        jax.jit(square),
        jax.vmap(square),
        jax.jit(jax.vmap(square)),
        lambda x: jax.lax.map(square, x),
    ):
        assert_array_equal(bits(function(TINY)), bits(TINY * TINY))


@both_backends
def test_a_state_keeps_subnormals(jax, backend):
    total = state(TINY.shape)
    accumulate = jax.jit(jit(lambda x: Copy.step(total + x, total), backend=backend))
    accumulate(TINY)
    assert_array_equal(bits(accumulate(TINY)), bits(TINY + TINY))


def test_tile_and_translation_threads_keep_subnormals(jax, monkeypatch):
    a, b = np.full((320, 128), 2.0**-70, np.float32), np.full((128, 128), 2.0**-70, np.float32)
    flushing, run = {}, threading.Thread.run

    def record_mode(thread):
        flushing[thread.name.partition("_")[0]] = flushes_subnormals()
        run(thread)

    monkeypatch.setattr(threading.Thread, "run", record_mode)
    monkeypatch.setattr(tiering._Translator, "_pays", lambda *_, **__: True)  # even a short run
    tiering.forget_translations()
    gemm = jit(lambda a, b: GEMM.step(a, b, num_tiles=2))
    assert_array_equal(bits(jax.jit(gemm)(a, b)), bits(np.float32(2.0**-133)))
    assert flushing == {"ipu-tile": False, "ipu-llvm": False}
    assert_array_equal(bits(gemm(a, b)), bits(np.float32(2.0**-133)))


def test_an_executor_that_started_in_a_callback_keeps_subnormals(jax):
    with ThreadPoolExecutor(1) as executor, IpuDevice(executor=executor):
        in_callback(jax, lambda: executor.submit(int).result())
        assert_array_equal(bits(jit(lambda x: x * x)(TINY)), bits(TINY * TINY))


@both_backends
def test_a_graph_first_called_in_a_callback_keeps_subnormal_constants(jax, backend):
    scale = jit(lambda x: x * 1e-39, backend=backend)
    expected = bits(TINY * np.float32(1e-39))
    assert_array_equal(bits(in_callback(jax, lambda: scale(TINY))), expected)
    assert_array_equal(bits(scale(TINY)), expected)


def test_the_mode_is_restored_after_an_error(jax):
    def fail():
        with pytest.raises(KeyError), gradual_underflow():
            raise KeyError

    in_callback(jax, fail)


def test_the_importers_mode_can_stand_in_for_the_default(jax, monkeypatch):
    monkeypatch.setattr(float_mode, "_DEFAULT_ENVIRONMENT", float_mode._current_environment())
    assert not in_callback(jax, gradual_underflow()(flushes_subnormals))


@pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="sets bits of MXCSR"
)
@pytest.mark.parametrize("flag", [0x8000, 0x40], ids=["flush-to-zero", "denormals-are-zero"])
def test_each_flag_alone_is_turned_off(flag):
    def compute_with_flag():
        environment = (ctypes.c_uint32 * 8)()
        libm = ctypes.CDLL(None)
        libm.fegetenv(environment)
        environment[7] |= flag
        libm.fesetenv(environment)
        return jit(lambda x: x * x + x)(TINY), flushes_subnormals()

    with ThreadPoolExecutor(1) as thread:
        result, still_flushes = thread.submit(compute_with_flag).result()
    assert_array_equal(bits(result), bits(TINY * TINY + TINY))
    assert still_flushes
