"""all-MiniLM-L6-v2 with 128 tokens: the time to a first result, a warm inference, and memory."""

from __future__ import annotations

import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.processes import in_new_process, timed
from examples.models.minilm import download, tokenized
from ipu_emu.core.driver import Driver, Layer, Runner, installed
from ipu_emu.core.machine import Machine
from ipu_emu.core.stops import Stop
from ipu_graph import onnx

Row = tuple[str, str, str]

TEXT = "The quick brown fox jumps over the lazy dog. " * 20


def rows() -> Iterator[Row]:
    file = download()
    command = [sys.executable, "-m", "ipu_lang", "model", file, "--format", "nx8"]
    command += ["--shape", "input_ids=1x128"]
    with tempfile.TemporaryDirectory() as cache:
        settings = {**os.environ, "IPU_CACHE_DIR": cache, "IPU_CACHE_MB": "200"}
        for state, target in (("an empty", "60 s"), ("a full", "10 s")):
            seconds = timed(
                lambda: subprocess.run(command, env=settings, check=True, capture_output=True)
            )
            yield f"`ipu model` on MiniLM in NX8, with {state} cache", f"{seconds:.1f} s", target
    allowed = 4 * Path(file).stat().st_size / 1e6 + 500
    for format in ("fp32", "nx8"):
        seconds, in_engine, megabytes = in_new_process(_warm, file, format)
        measure = f"a warm inference in {format}, against the engine's part of it"
        yield measure, f"{seconds / in_engine:.2f} x ({seconds:.2f} s)", "2 x"
        yield f"peak memory in {format}", f"{megabytes:.0f} MB", f"{allowed:.0f} MB"


def _warm(file: str, format: str) -> tuple[float, float, float]:
    model, inputs, launches = onnx.load(file, format), tokenized(TEXT), list[float]()

    def timing(machine: Machine, max_cycles: int, run_next: Runner) -> Stop:
        stops: list[Stop] = []
        launches.append(timed(lambda: stops.append(run_next(machine, max_cycles))))
        return stops[0]

    runs = []
    with installed(Driver(Layer.OBSERVE, timing)):
        for _ in range(12):
            launches.clear()
            runs.append((timed(lambda: model.run(inputs)), sum(launches)))
    return *min(runs), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
