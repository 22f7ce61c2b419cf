"""The language server's latency and memory, measured from a client over stdio."""

from __future__ import annotations

import random
import re
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parent.parent))

from tests.lsp.client import Client

URI = "untitled:kernel"
REPEATS = 9
EDITS = 5000

_RUNAWAY = "{% for i in range(99999) %}{% for j in range(99999) %}{% endfor %}{% endfor %}"
_LRS = ("src", "dst", "tap", "row", "zero", "window", "shift", "count")
_CRS = ("INPUT", "WEIGHTS", "OUTPUT", "TAPS", "ROWS", "STRIDE", "SHAPE")
_STAGE = """\
# Stage @: one output row for each pass of the outer loop.
    SET {{ row }} cr0; SET {{ src }} cr0; INC {{ count }} %;;
row_@:
    LDR_MULT_REG r0 {{ row }} {{ WEIGHTS }}; SET {{ tap }} cr0;;
    LDR_CYCLIC_MULT_REG {{ src }} {{ INPUT }} {{ zero }};;
    MULT.RC.VE {{ window }} {{ tap }} 0 {{ shift }} {{ SHAPE }};
    ACC.ADD.FIRST;;
tap_@:
    INC {{ tap }} 1; INC {{ src }} %;  # the load sees the new row
    LDR_CYCLIC_MULT_REG {{ src }} {{ INPUT }} {{ zero }};
    MULT.RC.VE {{ window }} {{ tap }} 0 {{ shift }} {{ SHAPE }}; ACC.ADD;
    BLT {{ tap }} {{ TAPS }} tap_@;;
    ACTIVATE.QUANTIZE relu {{ SHAPE }}; STR_POST_AAQ_REG {{ dst }} {{ OUTPUT }};;
    ADD {{ dst }} {{ dst }} {{ STRIDE }};;
    INC {{ row }} 1;;
    DEC {{ count }} %;;
    BLT {{ row }} {{ ROWS }} row_@;;
"""
# The first bundles, a dense one, its branch, and the last. `L`, `C` and `N` are drawn at random.
_DENSE = {
    "2026.03": (
        "ldr_mult_reg r0 lr0 cr2; reset_acc;; ldr_mult_mask_reg lr0 cr3;;",
        "incr lr1 N; add L L C; ldr_cyclic_mult_reg L C lr0;\n    mult.ve r0 L L L L; acc",
        "blt lr1 L",
        "str_acc_reg lr0 cr2; bkpt;;",
    ),
    "2026.08": (
        "LDR_MULT_REG r0 lr0 cr2;; LDR_CYCLIC_MULT_REG lr0 cr2 lr0;;"
        "MULT.VE lr0 cr1 0 lr0 cr15; ACC.ADD.FIRST;;",
        "INC lr1 N; ADD L L C; LDR_CYCLIC_MULT_REG L C lr0;\n    MULT.RC.VE L L 0 L C; ACC.ADD",
        "BLT lr1 C",
        "STR_ACC_REG lr0 cr2; BKPT;;",
    ),
    "2026.10": (
        "LD.MULT r0 lr0 cr2;; LD.MULT.CYCLIC lr0 cr2 lr0;;"
        "MULT.VE lr0 cr1 0 lr0 cr15.L cr15.H; ACC.ADD.FIRST;;",
        "INC lr1 N; ADD L L C; LD.MULT.CYCLIC L C lr0;\n    MULT.RC.VE L L 0 L C.L C.H; ACC.ADD",
        "BLT.S lr1 C",
        "ACTIVATE.QUANTIZE relu cr15.L cr15.H cr2 lr0; HALT;;",
    ),
}


def rows() -> list[tuple[str, str, str]]:
    """Each measure, with its result and its target. Times are medians."""
    typical, largest = _kernel(160, 30), _kernel(650, 250)
    with Client() as client:
        small, large = _to_diagnostics(client, typical), _to_diagnostics(client, largest)
        tenfold = _to_diagnostics(client, _kernel(1600, 300))
        tenth, full = (_to_diagnostics(client, _kernel(n * 26, n * 10)) for n in (10, 100))
        unseen = {isa: _through(client, partial(_dense, isa)) for isa in _DENSE}
        first_errors = {isa: _first_errors(client, isa) for isa in _DENSE}
        moved = _through(client, lambda number: _dense("2026.03", 0, inserted=number))
        few, many = (_to_diagnostics(client, _branches(count)) for count in (100, 1000))
        hover = _first_answer(client, largest, "hover", "tap }} {{ TAPS")
        completion = _first_answer(client, largest, "completion", "{{ TAPS")
        before, after, longest = _many_edits(client, _kernel(100, 20))
        client.edit("untitled:optimized", _dense("2026.10", 0))
        client.begin("ipu/optimized", textDocument={"uri": "untitled:optimized"})
        while not psutil.Process(client.process.pid).children():
            client.ask("hover", URI, "tap }}")
        beside_optimizer = _to_diagnostics(client, typical)
        client.close("untitled:optimized")
        client.write("untitled:runaway", _RUNAWAY)
        beside_runaway = _to_diagnostics(client, typical)
    return [
        ("change to diagnostics: 160 lines, 30 bundles", f"{small:.0f} ms", "50 ms"),
        ("change to diagnostics: 650 lines, 250 bundles", f"{large:.0f} ms", "200 ms"),
        ("ten times the size: 300 bundles against 30", f"{tenfold / small:.1f} x", "12 x"),
        ("ten times the size: 1000 bundles against 100", f"{full / tenth:.1f} x", "12 x"),
        *(
            (f"250 dense bundles of {isa}, each one new", f"{took:.0f} ms", "135 ms")
            for isa, took in unseen.items()
        ),
        *(
            (f"first errors after opening those of {isa}", f"{took:.0f} ms", "90 ms")
            for isa, took in first_errors.items()
        ),
        ("a bundle inserted above 250 dense ones, 2026.03", f"{moved:.0f} ms", "200 ms"),
        ("branches to one label: 1000 against 100", f"{many / few:.1f} x", "12 x"),
        ("first hover after a change: 650 lines", f"{hover:.1f} ms", "20 ms"),
        ("first completion after a change: 650 lines", f"{completion:.1f} ms", "20 ms"),
        ("160 lines, while a runaway template renders", f"{beside_runaway:.0f} ms", "answers"),
        ("160 lines, while the optimizer runs", f"{beside_optimizer:.0f} ms", "50 ms"),
        (f"the slowest of {EDITS:,} edits, with any pause", f"{longest:.0f} ms", "50 ms"),
        (f"server memory over {EDITS:,} edits", f"{before:.0f} to {after:.0f} MB", "flat"),
    ]


def _kernel(lines: int, bundles: int) -> str:
    """Aliases throughout, nested loops, and comments to make up the lines."""
    registers = [*((n, f"lr{i}") for i, n in enumerate(_LRS))]
    registers += [(name, f"cr{index}") for index, name in enumerate(_CRS, start=2)]
    head = [
        f'{{% set {name} = "{register}" %}}  {{# the {name} #}}\n' for name, register in registers
    ]
    stages = (_STAGE.replace("@", str(n)).replace("%", str(n + 1)) for n in range(bundles // 10))
    code = "".join([*head, *stages]).removesuffix(";;\n").rpartition("\n")[0] + "\n    BKPT;;\n"
    comment = "# The input is laid out row by row, and each tap reads the row after the last.\n"
    return comment * (lines - code.count("\n")) + code


def _dense(isa: str, seed: int, inserted: int = 0) -> str:
    """650 lines and 250 bundles of five instructions, whose operands are drawn at random."""
    first, dense, branch, last = _DENSE[isa]
    draw = random.Random(seed)

    def operand(kind: re.Match[str]) -> str:
        if kind[0] == "N":
            return str(draw.randint(1, 255))
        return f"{{{{ {kind[0]}{draw.randint(2, 14)} }}}}"

    lines = [f'{{% set {b}{n} = "{b.lower()}r{n}" %}}' for b in "LC" for n in range(2, 15)]
    lines += [f"# ipu: isa={isa}", first, *[first.partition(";")[0] + ";;"] * inserted]
    for loop in range(25):
        lines += [f"loop_{loop}:", *[f"    {dense};;"] * 9, f"    {dense}; {branch} loop_{loop};;"]
    code = re.sub(r"(?<= )[LCN]\b", operand, "\n".join([*lines, last]))
    return "# A remark.\n" * (650 - code.count("\n")) + code


def _branches(count: int) -> str:
    return "top: SET lr2 cr0;;\n" + "INC lr1 1; BLT lr1 cr2 top;;\n" * count + "BKPT;;\n"


def _edited(text: str, number: int) -> str:
    return (
        text.replace("INC {{ row }} 1;", f"INC {{{{ row }}}} {number % 250 + 1};", 1)
        + f"# {number}"
    )


def _to_diagnostics(client: Client, text: str) -> float:
    return _through(client, partial(_edited, text))


def _through(client: Client, version: Callable[[int], str]) -> float:
    """From each version of a text to its diagnostics. The first is not timed."""
    first, *texts = map(version, range(REPEATS + 1))
    found = [d["message"] for d in client.edit(URI, first) if d["severity"] <= 2]
    assert not found, f"every lint must run, and find nothing: {found}"
    return _median(lambda number: client.edit(URI, texts[number]))


def _first_errors(client: Client, isa: str) -> float:
    """From opening a file, whose bundles are new to the server, to the report of its one error."""
    uri, texts = "untitled:opened", [f"{_dense(isa, 100 + n)}\nBAD;;" for n in range(REPEATS)]

    def finish_previous(number: int) -> None:
        if number:
            client.diagnostics(uri)
            client.close(uri)

    took = _median(lambda number: client.edit(uri, texts[number]), finish_previous)
    finish_previous(REPEATS)
    return took


def _first_answer(client: Client, text: str, method: str, at: str) -> float:
    """The slowest kind, as it builds the indexes that later ones share."""
    return _median(
        lambda _: client.ask(method, URI, at),
        lambda number: client.edit(URI, _edited(text, number)),
    )


def _many_edits(client: Client, text: str) -> tuple[float, float, float]:
    """Resident megabytes before and after, and the slowest answer. The first edits fill caches."""
    sizes, longest = [], 0.0
    for numbers in (range(250), range(EDITS)):
        for number in numbers:
            start = time.perf_counter()
            client.edit(URI, _edited(text, number))
            edited = time.perf_counter()
            if number % 10 == 0:
                client.ask("hover", URI, "tap }}")
            longest = max(longest, edited - start, time.perf_counter() - edited)
        sizes.append(psutil.Process(client.process.pid).memory_info().rss / 1e6)
    return sizes[0], sizes[1], 1000 * longest


def _median(
    action: Callable[[int], object], prepare: Callable[[int], object] = lambda _: None
) -> float:
    times = []
    for number in range(REPEATS):
        prepare(number)
        start = time.perf_counter()
        action(number)
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


if __name__ == "__main__":
    for row in rows():
        print("{:<50}{:>14}{:>10}".format(*row))
