"""`make bench`: every measure as one Markdown table. `make bench ONLY=engines` for one part."""

from __future__ import annotations

import os
import platform
import sys
import time
from importlib import import_module, metadata

import llvmlite.binding as llvm

PARTS = (
    "engines",
    "translation",
    "editor",
    "projects",
    "debugger",
    "optimizer",
    "porting",
    "graphs",
    "models",
    "profiling",
    "memory",
)


def main(parts: list[str]) -> None:
    if unknown := [part for part in parts if part not in PARTS]:
        sys.exit(f"there is no benchmark {unknown[0]!r}; choose from {', '.join(PARTS)}")
    os.environ["IPU_CACHE_MB"] = "0"  # each run translates afresh, and spares the user's cache
    versions = (f"{name} {metadata.version(name)}" for name in ("numpy", "llvmlite"))
    print(f"{os.cpu_count()} cores of {llvm.get_host_cpu_name()}, {platform.system()},", end=" ")
    print(f"Python {platform.python_version()}, {', '.join(versions)}\n")
    print("| Measure | Result | Target |\n| --- | --- | --- |")
    for part in parts or PARTS:
        started = time.monotonic()
        print(f"| **{part.title()}** | | |", flush=True)
        for row in import_module(f"benchmarks.{part}").rows():
            print(f"| {' | '.join(row)} |", flush=True)
        print(f"{part} took {time.monotonic() - started:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    main(sys.argv[1:])
