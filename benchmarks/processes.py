"""Timing in new processes, which have imported the benchmark but have not loaded LLVM."""

from __future__ import annotations

import multiprocessing
import os
import time
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")

REPEATS = 3


def best(function: Callable[..., float], *arguments: object) -> float:
    return min(in_new_process(function, *arguments) for _ in range(REPEATS))


def in_new_process(function: Callable[..., Result], *arguments: object) -> Result:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["benchmarks.workloads"])
    with context.Pool(1) as pool:
        return pool.apply(function, arguments)


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def use_cache(folder: str) -> None:
    """`make bench` switches the translation cache off. Switch it on for this process."""
    os.environ.update(IPU_CACHE_DIR=folder, IPU_CACHE_MB="200")
