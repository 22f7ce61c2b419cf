"""`ipu profile --precision`, against NumPy."""

import numpy as np
import pytest

from ipu_emu import nx8
from ipu_emu.core.quantization import snr
from ipu_lang.isa.formats.cr_words import exact_constant

# y = x / sqrt(sum(x * x) / 128) for each row, through two scratch rows. The macro is line 2.
NORM = """\
{% macro store(function, base, offset) %}
    ACTIVATE.QUANTIZE {{ function }} cr15.L cr15.H {{ base }} {{ offset }};;
{% endmacro %}
    LD.MULT.CYCLIC lr0 cr0 lr0;;
    MULT.RC.VE lr0 cr0 0 lr0 cr15.L cr15.H; ACC.ADD.FIRST;;
sums: LD.MULT.CYCLIC lr1 cr0 lr0;;
    MULT.RC.VS lr0 0 lr0 cr15.L cr15.H; AGG.SUM.FIRST lr1 cr15.L;;
    INC lr1 1;; BLT.S lr1 cr2 sums;;
    {{ store("identity", "cr4", "lr0") }}
    LD.MULT r0 lr0 cr4; SET lr1 cr0;;
    MULT.VE lr0 cr5 0 lr0 cr15.L cr15.H; ACC.ADD.FIRST;
    {{ store("rsqrt", "cr4", "lr0") }}
    LD.MULT r1 lr0 cr4; SET lr2 cr2;;
rows: LD.MULT.CYCLIC lr1 cr0 lr0;;
    MULT.RC.VE lr0 lr2 0 lr0 cr15.L cr15.H; ACC.ADD.FIRST;
    {{ store("identity", "cr3", "lr1") }}
    INC lr1 1; INC lr2 1;; BLT.S lr1 cr2 rows;;
    HALT;;
"""
SET_UP = (
    f"--cr 2=128 --cr 3=128 --cr 4=256 --cr 5={exact_constant(1 / 128, 4, 1)} "
    "--cr 15=0x01481080 --load x.npy@0:e4 --precision"
)
COPY = """\
top: LD.MULT.CYCLIC lr1 cr0 lr0;;
    MULT.RC.VE lr3 cr1 0 lr0 cr15.L cr15.H; ACC.ADD.FIRST;
    ACTIVATE.QUANTIZE identity cr15.L cr4.L cr3 lr1;;
    INC lr1 1;; BLT.S lr1 cr2 top;;
    HALT;;
"""
COPYING = "--cr 3=2000 --cr 15=0x01481080 --load x.npy@0:e4 --precision"


def e4(rows):
    return nx8.decode(*nx8.encode(rows)).astype(float)


@pytest.mark.parametrize("options", ["--engine interpreter", "--engine native -O"])
def test_each_store_of_a_normalisation(ipu, profile, options):
    x = np.random.default_rng(0).standard_normal((128, 128)).astype(np.float32)
    ipu.write({"k.asm": NORM, "x.npy": x})
    found = profile(f"k.asm {SET_UP} {options}")["precision"]

    sums = np.square(e4(x)).sum(axis=1)
    scales = (e4(sums) / 128) ** -0.5
    unrounded = sums, scales, e4(x) * e4(scales)[:, None]
    sums = np.square(x, dtype=float).sum(axis=1)
    exact = sums, (sums / 128) ** -0.5, x * (sums[:, None] / 128) ** -0.5

    places = [(s["line"], s["calls"][0]["line"], s["rows"]) for s in found["stores"]]
    assert places == [(2, 9, 1), (2, 12, 1), (2, 16, 128)]
    for store, before, wanted in zip(found["stores"], unrounded, exact, strict=True):
        own, inherited = (
            np.square(error).sum() for error in (e4(before) - before, before - wanted)
        )
        assert store["snr"] == pytest.approx(snr(e4(before), wanted), abs=0.01)
        assert store["own_snr"] == pytest.approx(snr(e4(before), before), abs=0.01)
        assert store["lost_here"] == pytest.approx(own / (own + inherited), abs=0.001)
    row, lane = np.unravel_index(abs(e4(before) - wanted).argmax(), x.shape)
    worst = [128 + row, lane, e4(before)[row, lane], before[row, lane], wanted[row, lane]]
    assert list(store["worst"].values()) == pytest.approx(worst, rel=1e-5)
    assert [store["best_format"] for store in found["stores"]] == ["s0e1w8", "s0e1w8", "e2"]
    [loaded] = found["inputs"]
    assert (loaded["name"], loaded["snr"]) == ("x", pytest.approx(snr(e4(x), x)))


def test_saturations_and_underflows_over_more_rows_than_the_log_holds(ipu, profile):
    x = np.ones((1100, 128), np.float32)
    x[:, 5], x[::2, 6], x[1099, 7] = -1, 2.0**-12, -1.5
    ipu.write({"k.asm": COPY, "x.npy": x})
    [store] = profile(f"k.asm {COPYING} --cr 2=1100 --cr 4=0x0018")["precision"]["stores"]
    counts = store["format"], store["rows"], store["saturations"], store["underflows"]
    assert counts == ("s0e1w8", 1100, 1101, 550)
    assert (store["worst"]["row"], store["worst"]["lane"], store["lost_here"]) == (3099, 7, 1)
    assert (store["best_format"], store["best_snr"]) == ("e4", None)


def test_a_window_across_two_rows_and_rows_that_only_the_machine_can_decode(ipu, profile):
    x = np.random.default_rng(1).standard_normal((2, 128)).astype(np.float32) * [[1], [64]]
    source = "LD.MULT.CYCLIC lr2 cr0 lr4;;\n" + COPY
    codes, meta = nx8.encode(x[1])
    ipu.write({"k.asm": source, "x.npy": x[0], "z.raw": codes.tobytes()})
    ipu.write({"ipu.toml": f'[[case]]\nprogram = "k.asm"\nxmem_meta = {{ 1 = {meta} }}\n'})
    registers = "--cr 2=1 --cr 4=0x0148 --lr 2=1 --lr 3=50 --lr 4=128"
    [store] = profile(f"k.asm {COPYING} {registers} --load z.raw@128")["precision"]["stores"]
    stored, wanted = (np.append(first[50:], e4(x[1])[:50]) for first in (e4(x[0]), x[0]))
    assert store["snr"] == pytest.approx(snr(e4(stored), wanted), abs=0.001)


def test_rows_of_zeros_are_exact(ipu, profile):
    ipu.write({"k.asm": COPY, "x.npy": np.zeros(128, np.float32)})
    [store] = profile(f"k.asm {COPYING} --cr 2=2 --cr 4=0x0148")["precision"]["stores"]
    assert (store["snr"], store["underflows"], store["summary"]) == (None, 0, "exact")


def test_a_fault_leaves_the_stores_up_to_it_in_every_report(ipu, profile):
    ipu.write({"k.asm": COPY, "x.npy": np.full((9, 128), 1.1, np.float32)})
    line = f"k.asm {COPYING} --cr 2=9 --cr 4=0x0148 --max-cycles 8"
    [store] = profile(line, status=1)["precision"]["stores"]
    assert (store["rows"], store["summary"]) == (2, "32.9 dB, 0.0% lost here")
    table = " ".join(ipu(f"profile {line} --html page.html", status=1).stdout.split())
    assert "k.asm:3 e4 2 32.9 dB 0.0% 0 0 e4 row 2000 lane 0: 1.125 for 1.1" in table
    assert store["summary"] in (ipu.folder / "page.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [("BKPT;;", "", "revision 2026.08 has no NX8"), ("HALT;;", "--mode fp32", "--mode nx8")],
)
def test_a_run_that_is_not_nx8_is_refused(ipu, source, options, message):
    ipu.write({"k.asm": source})
    assert message in ipu(f"profile k.asm --precision {options}", status=2).stderr
