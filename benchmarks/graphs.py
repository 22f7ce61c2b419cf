"""What a graph's kernels achieve, and what the runtime adds to them."""

from __future__ import annotations

import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import numpy as np

from ipu_emu.core import driver
from ipu_emu.core.machine import Machine
from ipu_emu.core.stops import Stop
from ipu_graph import Graph, IpuDevice, Scratchpad, jit
from ipu_graph.operators import GEMM, ReLU

# In a process of its own, so that it starts cold and the memory is all its own.
MANY_TILES = """
import re, resource, sys, time
import numpy as np
from ipu_graph import IpuDevice, lax, tile_map, tile_put_sharded

x = np.random.default_rng(0).standard_normal((1472, 1024), np.float32)
start = time.perf_counter()
with IpuDevice(num_tiles=1472):
    y = tile_map(lax.neg_p, tile_put_sharded(x, range(1472)))
seconds = time.perf_counter() - start
assert np.array_equal(y, -x)
if sys.platform == "linux":  # where ru_maxrss starts from the parent's
    peak = 1024 * int(re.search("VmHWM:(.*)kB", open("/proc/self/status").read())[1])
else:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(seconds, peak)
"""


class BoundedRelu(Graph):
    def body(self, x, *, n: Scratchpad[np.int32]):
        return ReLU.step(x[:n])


def rows() -> list[tuple[str, str, str]]:
    seconds, peak = map(float, subprocess.check_output([sys.executable, "-c", MANY_TILES]).split())
    return [
        ("GEMM: multiplier use, the least of 12 cases", f"{_multiplier_use():.1%}", "95%"),
        (
            "GEMM 512x512x512: a warm call, against the engine",
            f"{_overhead():.2f} times",
            "2 times",
        ),
        ("bounded ReLU: a warm call, with a new n", f"{_bounded_relu() * 1e3:.2f} ms", "1 ms"),
        ("2026.10 MatMul: cycles against the floor, the worst of 3", f"{_floor():.2f}", "1.1"),
        ("tile_map over 1,472 tiles: time, cold", f"{seconds:.2f} s", "2 s"),
        ("tile_map over 1,472 tiles: peak memory", f"{peak / 1e6:.0f} MB", "1 GB"),
    ]


def _multiplier_use() -> float:
    def use(m: int, k: int, n: int, dtype: type, b_col_maj: bool) -> float:
        graph = jit(lambda a, b: GEMM.step(a, b, b_col_maj=b_col_maj))
        graph(np.ones((m, k), dtype), np.ones((n, k) if b_col_maj else (k, n), dtype))
        (launch,) = (entry for entry in graph.last_profile.entries if entry.kernel)
        return launch.mult_utilization

    shapes = ((8, 128, 128), (8, 256, 384), (32, 512, 256))
    return min(use(*s, d, b) for s in shapes for d in (np.float32, np.int8) for b in (False, True))


def _floor() -> float:
    def ratio(m: int, k: int, n: int) -> float:
        graph = jit(lambda a: a @ np.ones((k, n), np.float32))
        with IpuDevice(num_tiles=1, isa="2026.10"):
            graph(np.ones((m, k), np.float32))
        (layer,) = graph.last_profile.layers
        return layer.cycles / layer.floor

    return max(ratio(*shape) for shape in ((8, 128, 128), (128, 384, 1536), (4, 20_000, 256)))


def _overhead() -> float:
    """The engine's time is that of the same kernel, inside `Machine.run` on the native engine."""
    a, b = np.random.default_rng(0).standard_normal((2, 512, 512), np.float32)
    graph, in_engine = jit(lambda a, b: a @ b), []

    def drive(machine: Machine, max_cycles: int, _: driver.Runner) -> Stop:
        machine.engine, start = "native", time.perf_counter()
        stop = machine.run(max_cycles)
        in_engine.append(time.perf_counter() - start)
        return stop

    whole = _times(lambda _: graph(a, b), 20)
    with driver.installed(driver.Driver(driver.Layer.EXECUTE, drive)):
        _times(lambda _: graph(a, b), 20)
    return min(whole) / min(in_engine)


def _bounded_relu() -> float:
    graph, x = BoundedRelu(), np.random.default_rng(0).standard_normal(256, np.float32)
    return statistics.median(_times(lambda count: graph(x, n=(16, 256)[count % 2]), 200))


def _times(call: Callable[[int], object], repeats: int) -> list[float]:
    times = []
    for count in range(repeats):
        start = time.perf_counter()
        call(count)
        times.append(time.perf_counter() - start)
    return times


if __name__ == "__main__":
    for row in rows():
        print("{:<50}{:>14}{:>14}".format(*row))
