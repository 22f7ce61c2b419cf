"""How many real programs `ipu port` can check, what that costs in cycles, and how long it takes."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.optimizer import REAL_PROGRAMS, Row
from ipu_cli.porting import FileResult, port_files
from ipu_lang import Program
from ipu_lang.binary.disassembler import disassemble
from ipu_lang.source import Source

TARGET = "2026.10"
# Five bundles: a sum whose lane must be copied, and an activation apart from its store.
STAGE = """\
    LDR_CYCLIC_MULT_REG lr1 cr2 lr0;;
    INC lr1 1; MULT.RC.VS lr0 0 lr0 cr15; AGG.SUM lr1 cr15;;
    ACTIVATE.QUANTIZE identity cr15;;
    INC lr2 1;;
    STR_POST_AAQ_REG lr2 cr3;;
"""


def rows() -> Iterator[Row]:
    yield from _real_programs()
    for bundles in (100, 1000):
        with TemporaryDirectory() as folder:
            _write(Path(folder), "k", STAGE * (bundles // 5) + "BKPT;;\n", "fp32", {"3": 512}, {})
            start = time.perf_counter()
            (result,) = _ported(Path(folder))
            seconds = time.perf_counter() - start
        assert result.result == "checked"
        yield f"time to port and check {bundles:,} bundles", f"{seconds:.2f} s", ""


def write_real_programs(records: Path, folder: Path) -> dict[str, str]:
    """Disassemble each program, and give it its case. Return the mode of each file."""
    modes = {}
    for record in map(json.loads, records.read_text("utf-8").splitlines()):
        text = disassemble(Program.from_binary(bytes.fromhex(record["binary"]), record["isa"]))
        _write(folder, record["name"], text, record["mode"], record["cr"], record["lr"])
        modes[f"{record['name']}.asm"] = record["mode"]
    return modes


def _real_programs() -> Iterator[Row]:
    name = "real fp32 programs that port as `checked`"
    if not REAL_PROGRAMS.exists():
        yield name, "needs ../shared", "90%"
        return
    with TemporaryDirectory() as folder:
        modes = write_real_programs(REAL_PROGRAMS, Path(folder))
        results = _ported(Path(folder))
    wide = [r for r in results if modes[Path(r.source.name).name] == "fp32"]
    narrow = [result for result in results if result not in wide]
    checked = [result for result in wide if result.result == "checked"]
    comparisons = (check.comparison for result in checked for check in result.checks)
    ratios = [c.cycles[1] / c.cycles[0] for c in comparisons if c and c.cycles]
    yield name, f"{len(checked)} of {len(wide)}", "90%"
    yield "the most cycles that one of them gains", f"{max(ratios) - 1:+.1%}", "+5%"
    assembled = sum(result.result == "unchecked" for result in narrow)
    yield "real int8 programs that assemble after the port", f"{assembled} of {len(narrow)}", "all"


def _write(
    folder: Path, name: str, text: str, mode: str, cr: dict[str, int], lr: dict[str, int]
) -> None:
    (folder / f"{name}.asm").write_text(text, "utf-8")
    lines = ["[[case]]", f'program = "{name}.asm"', f'mode = "{mode}"']
    lines += [f"{bank}.{n} = {v}" for bank, own in (("cr", cr), ("lr", lr)) for n, v in own.items()]
    with (folder / "ipu.toml").open("a", encoding="utf-8") as file:
        file.write("\n".join(lines) + "\n")


def _ported(folder: Path) -> list[FileResult]:
    sources = [Source.read(path) for path in sorted(folder.glob("*.asm"))]
    return port_files(sources, TARGET, lambda _: ())[1]
