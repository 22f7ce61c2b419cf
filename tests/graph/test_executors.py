"""Wherever the launches run, the bits and the cycles are the same."""

import multiprocessing
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from ipu_emu.core import driver
from ipu_emu.core.machine import Machine
from ipu_emu.core.stops import Stop
from ipu_graph import (
    IpuDevice,
    TileFault,
    declare_ipu_tile_primitive,
    jit,
    profile,
    state,
    tile_map,
    tile_put_sharded,
)
from ipu_graph.operators import GELU, GEMM, Copy, ReLU, Softmax
from ipu_graph.runtime import cores
from ipu_graph.runtime.debug_hooks import intercepted
from tests.graph.samples import I8, N, launches, ramp, sample


@pytest.fixture(
    scope="module",
    params=[
        "threads",
        pytest.param("processes", marks=pytest.mark.slow),
        pytest.param("dask", marks=pytest.mark.tools),
    ],
)
def executor(request):
    if request.param == "dask":
        from distributed import Client, LocalCluster

        on_loopback = {
            "host": "127.0.0.1",
            "protocol": "tcp",
            "scheduler_port": 0,
            "dashboard_address": None,
        }
        no_web_server = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
        with (
            LocalCluster(
                n_workers=2, threads_per_worker=1, scheduler_kwargs=no_web_server, **on_loopback
            ) as cluster,
            Client(cluster, set_as_default=False) as client,
        ):
            yield client.get_executor()
    elif request.param == "processes":
        with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as processes:
            yield processes
    else:
        with ThreadPoolExecutor(2) as threads:
            yield threads


def test_an_executor_gives_the_same_bits_and_profile(executor, monkeypatch):
    rng = np.random.default_rng(0)
    x, w, total = sample(rng, (9, 130)), sample(rng, (130, 140)), state((9, 140), tiles=(0, 1))

    def body(x, *, n: N):
        y = Softmax.step(GELU.step(GEMM.step(x[:n], w, num_tiles=3)))
        return Copy.step(total[:n] + y, total)

    def history(device):
        graph = jit(body)
        graph.compile(dev=device, check=True, x=x)
        return [(graph(x, n=n).tobytes(), graph.last_profile.entries) for n in (9, 4, 4)]

    submitted, submit = [], executor.submit
    monkeypatch.setattr(executor, "submit", lambda *args: submitted.append(1) or submit(*args))
    here = history(IpuDevice())
    assert history(IpuDevice(executor=executor)) == here
    assert len(submitted) == sum(e.kind == "launch" for _, entries in here for e in entries)


def test_a_fault_on_an_executor_names_its_line(executor, tmp_path):
    (path := tmp_path / "far.asm").write_text(
        "{# ipu:vertex\ninput x: float32[1]\noutput y: float32[1]\n#}\n"
        "LDR_MULT_REG r0 lr0 {{ cr(20000 * tile_index) }};;\nBKPT;;"
    )

    @declare_ipu_tile_primitive("Far", path)
    def far_p(x):
        return {"y": x}, None, None, 2

    with IpuDevice(executor=executor), pytest.raises(TileFault, match=r"tile 1: .*far\.asm:5"):
        tile_map(far_p, tile_put_sharded(ramp(3), range(3)))


def test_long_kernels_run_on_threads(monkeypatch):
    a, b = ramp(320, 128, dtype=I8), ramp(128, 128, dtype=I8)
    threads, run = set(), Machine.run
    monkeypatch.setattr(Machine, "run", lambda *a: threads.add(threading.get_ident()) or run(*a))
    assert_array_equal(GEMM(num_tiles=2)(a, b), a.astype(int) @ b)
    assert threads
    assert threading.get_ident() not in threads


@pytest.mark.parametrize("available", [0, 1])
def test_each_tile_runs_once_if_a_thread_cannot_start(monkeypatch, available):
    a, b = ramp(640, 128, dtype=I8), ramp(128, 128, dtype=I8)
    started, start = [], threading.Thread.start

    def limited_start(thread):
        if thread.name.startswith("ipu-tile"):
            started.append(thread)
            if len(started) > available:
                raise RuntimeError("can't start new thread")
        start(thread)

    jobs, run = [], cores.run
    monkeypatch.setattr(cores, "run", lambda job, *rest: jobs.append(job) or run(job, *rest))
    monkeypatch.setattr(threading.Thread, "start", limited_start)
    monkeypatch.setattr("os.cpu_count", lambda: 4)
    with profile() as recorded:
        assert_array_equal(GEMM(num_tiles=4)(a, b), a.astype(int) @ b)
    assert len(started) > available
    assert len(jobs) == len(launches(recorded))


def test_a_driver_gets_every_launch(executor):
    cycles = []

    def drive(machine, max_cycles, _):
        stop = machine.run(max_cycles)
        cycles.append(machine.cycles)
        return stop

    with IpuDevice(executor=executor), driver.installed(driver.Driver(driver.Layer.EXECUTE, drive)):
        ReLU(tiles=(3, 1))(ramp(3, 5))
    assert cycles == [3, 4]


def test_a_debugger_gets_all_tiles_of_a_launch_with_their_operands():
    x, seen = ramp(3, 130, dtype=I8), []

    def intercept(runs):
        for run in runs:
            shard = run.operands["x"]
            data = np.frombuffer(run.machine.xmem, shard.dtype)[shard.offsets]
            seen.append((run.tile, run.step, dict(run.values), data[0].tolist()))
            assert run.callers[0].name.endswith("graph")
        return [run.machine.run(run.max_cycles) for run in reversed(runs)]

    @jit
    def graph(x, *, n: N):
        return ReLU.step(x[:n], tiles=(5, 2))

    with intercepted(intercept):
        assert_array_equal(graph(x, n=3), np.maximum(x, 0))
    assert seen == [
        (2, "ReLU", {"n": 3, "tile_index": 1, "lines": 2}, x[2].tolist()),
        (5, "ReLU", {"n": 3, "tile_index": 0, "lines": 4}, x[0].tolist()),
    ]
    assert len(launches(graph.last_profile)) == 2
    with (
        intercepted(lambda runs: [Stop("interrupt")] * len(runs)),
        pytest.raises(KeyboardInterrupt),
    ):
        graph(x, n=3)
