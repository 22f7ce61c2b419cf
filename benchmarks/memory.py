"""The peak memory of whole `ipu` processes that load, compare and write large arrays."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

MEGABYTES = 200
CASE = """
isa = "2026.10"

[[case]]
name = "large"
program = "k.asm"
mode = "{mode}"
load = [{{ {load} }}]
expect = [{{ {expect} }}]
"""
# A child's peak starts at its parent's, so a small process starts the command and measures it.
LAUNCHER = """
import resource, subprocess, sys
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
print(status, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def rows(megabytes: int = MEGABYTES) -> Iterator[tuple[str, str, str]]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _write_data(folder, megabytes)
        for title, peak in _peaks(folder):
            result = f"{peak:.0f} MB, {peak / megabytes:.1f} times"
            yield f"peak memory for {megabytes} MB: {title}", result, "4 times"


def _write_data(folder: Path, megabytes: int) -> None:
    (folder / "k.asm").write_text("HALT;;\n")
    x = np.random.default_rng(0).random((megabytes * 10**6 // 512, 128), np.float32)
    for name, array in (("x", x), ("near", x * np.float32(1.0001))):
        np.save(folder / f"{name}.npy", array)
        array.tofile(folder / f"{name}.bin")


def _peaks(folder: Path) -> Iterator[tuple[str, float]]:
    forms = (
        (".npy", "npy", "fp32", 'dtype = "float32"'),
        ("raw bytes", "bin", "fp32", ""),
        ("fp32 rows", "npy", "fp32", 'format = "fp32"'),
        # Only the first 2 MB of XMEM have metadata, so more NX8 can only be codes.
        ("raw NX8 codes", "bin", "nx8", ""),
    )
    for form, suffix, mode, keys in forms:
        near = f"near.{suffix}"
        stale = f"stale.{suffix}"
        (folder / stale).write_bytes((folder / near).read_bytes())
        runs = (
            ("passing, with --dump", f"x.{suffix}", "", f"run k.asm --dump out.{suffix}@y", 0),
            ("within a tolerance", near, "atol = 255", "run k.asm", 0),
            ("failing", near, "", "run k.asm", 1),
            ("--update", stale, "", "test --update", 0),
        )
        for title, golden, tolerance, command, status in runs:
            load = _entry("x", f"x.{suffix}", keys)
            expect = _entry("y", golden, keys, tolerance)
            (folder / "ipu.toml").write_text(CASE.format(mode=mode, load=load, expect=expect))
            yield f"{form}, {title}", _peak_megabytes(folder, command, status)


def _entry(name: str, file: str, *keys: str) -> str:
    return ", ".join([f'name = "{name}"', f'file = "{file}"', "address = 0", *filter(None, keys)])


def _peak_megabytes(folder: Path, command: str, expected_status: int) -> float:
    line = [sys.executable, "-c", LAUNCHER, sys.executable, "-m", "ipu_lang", *command.split()]
    result = subprocess.run(line, cwd=folder, capture_output=True, text=True, check=True)
    status, peak = map(int, result.stdout.split())
    assert status == expected_status, result.stderr
    return peak * (1 if sys.platform == "darwin" else 1024) / 10**6


if __name__ == "__main__":
    for row in rows(*map(int, sys.argv[1:])):
        print("{:<65}{:>20}{:>10}".format(*row), flush=True)
