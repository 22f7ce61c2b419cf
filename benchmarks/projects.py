"""How the cost of each command, and of a keystroke, grows with the size of a project."""

from __future__ import annotations

import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent))

from tests.cli.kernels import COPY, COPY_TOML, DOUBLE, X, case
from tests.lsp.client import Client

KEYSTROKES = 41

_COMMANDS = {
    "ipu check": ["ipu_lang", "check"],
    "ipu fmt": ["ipu_lang", "fmt"],
    "ipu test": ["ipu_lang", "test", "-j2"],
    "pytest collection": ["pytest", "--collect-only", "-q"],
}

Writer = Callable[[Path, int, int], Path]
"""Fills a folder with so many kernels of so many cases each, and gives the last program."""


def rows() -> Iterator[tuple[str, str, str]]:
    """Yield each measure. Commands are in CPU time, with their workers; keystrokes are medians."""
    for kind, write in (("ipu.toml", _project), ("kernel.toml", _library)):
        yield from _compare(f"{kind}, 500 kernels against 50", write, (50, 1), (500, 1))
        yield from _compare(f"{kind}, 200 cases against 20", write, (1, 20), (1, 200))


def _compare(title: str, write: Writer, *sizes: tuple[int, int]) -> Iterator[tuple[str, str, str]]:
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        folders = [Path(small), Path(large)]
        programs = [write(folder, *size) for folder, size in zip(folders, sizes, strict=True)]
        for name, arguments in _COMMANDS.items():
            few, many = (_cpu_seconds(arguments, folder) for folder in folders)
            yield f"{name}: {title}", f"{many / few:.1f} x ({many:.1f} s, {few:.1f} s)", "12 x"
        few, many = _keystrokes(folders, programs)
        yield f"keystroke: {title}", f"{many / few:.1f} x ({many:.1f} ms, {few:.1f} ms)", "1.5 x"


def _project(folder: Path, kernels: int, cases: int) -> Path:
    np.save(folder / "x.npy", X)
    np.save(folder / "y.npy", 2 * X)
    entries = []
    for kernel in range(kernels):
        (folder / f"k{kernel}").mkdir()
        (folder / f"k{kernel}/stop.inc").write_text("    BKPT;;\n")
        program = folder / f"k{kernel}/double.asm"
        program.write_text(DOUBLE.replace("    BKPT;;", '{% include "stop.inc" %}'))
        for number in range(cases):
            entry = case(f"c{number}", more=f"define = {{ rows = 2, unused = {number} }}")
            entries.append(entry.replace("double.asm", f"k{kernel}/double.asm"))
    (folder / "ipu.toml").write_text("".join(entries))
    return program


def _library(folder: Path, kernels: int, cases: int) -> Path:
    """Write one family, whose registry has a variant of each kernel."""
    family = folder / "kernels/eltwise"
    files = 'inputs = { x = "x.npy" }\nexpected = { y = "x.npy" }\nformats = ["fp32"]\n'
    tables = "".join(f"[cases.c{number}]\nn = {number}\n{files}" for number in range(cases))
    head = COPY_TOML.partition("[cases")[0] + '[params]\nn = { type = "int", default = 0 }\n'
    variants = []
    for kernel in range(kernels):
        program = family / f"k{kernel}/k{kernel}.asm"
        program.parent.mkdir(parents=True)
        program.write_text(COPY)
        program.with_name("kernel.toml").write_text(head + tables)
        np.save(program.with_name("x.npy"), np.linspace(-3, 3, 100))
        variants.append(f'[[kernel]]\nname = "v{kernel}"\ntemplate = "k{kernel}"\ncases = ["c0"]\n')
    (family / "registry.toml").write_text("".join(variants))
    return program


def _cpu_seconds(arguments: list[str], folder: Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", *arguments], cwd=folder, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def _keystrokes(folders: list[Path], programs: list[Path]) -> list[float]:
    """Time edits to diagnostics. The two projects take turns, so that noise falls on both."""
    times: list[list[float]] = [[], []]
    with Client(root=folders[0]) as small, Client(root=folders[1]) as large:
        for number in range(KEYSTROKES):
            for client, program, taken in zip((small, large), programs, times, strict=True):
                text = f"{program.read_text()}# {number}\n"
                start = time.perf_counter()
                client.edit(program.as_uri(), text)
                taken.append(1000 * (time.perf_counter() - start))
    return [statistics.median(taken) for taken in times]
