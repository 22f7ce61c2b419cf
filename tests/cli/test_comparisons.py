"""Comparisons treat all NaNs alike, keep integers apart, and work part by part."""

import numpy as np
import pytest

from ipu_emu.cases import expectation, read_region, regions, tensor_layout
from ipu_emu.core.machine import Machine
from ipu_graph.verify import Tolerance, compare
from ipu_lang.isa import REVISIONS
from ipu_lang.project import Region, RowFormat
from ipu_lang.project.tensor_layout import Layout

STORED = np.full(128, 0x7FC00000, np.uint32)
OTHERS = np.resize(np.uint32([0xFFC00000, 0x7FC00001, 0x7F800001, 0xFFFFFFFF]), 128)
STORE = "STR_ACC_REG lr0 cr1;; BKPT;;"
CASE = """
[[case]]
name = "a"
program = "k.asm"
load = [{{ file = "x.bin", address = 0x1000 }}]
expect = [{{ address = 0x1000, {golden} }}]
{settings}
"""

pytestmark = pytest.mark.filterwarnings("error")


def write(ipu, golden, settings, loaded=STORED):
    ipu.write({"k.asm": STORE, "ipu.toml": CASE.format(golden=golden, settings=settings)})
    ipu.write({"x.bin": loaded.tobytes(), "y.bin": OTHERS.tobytes(), "y.npy": OTHERS.view("f4")})


@pytest.mark.parametrize(
    ("golden", "mode"),
    [
        ('file = "y.npy"', "fp32"),
        ('file = "y.npy", format = "fp32"', "fp32"),
        ('file = "y.bin", dtype = "float32", rtol = 1e-3', "fp32"),
        ('file = "y.bin"', "fp32"),
        ('file = "y.bin"', "fp8_e5m2"),
    ],
)
def test_any_nan_matches_and_is_not_updated(ipu, golden, mode):
    write(ipu, golden, f'mode = "{mode}"')
    assert ipu("test --update").stdout.startswith("passed")
    assert ipu("run k.asm").stdout.endswith("passed\n")


@pytest.mark.parametrize(
    ("golden", "settings", "loaded"),
    [
        ('file = "y.bin"', 'mode = "int8"', STORED),
        ('file = "y.bin"', 'mode = "int32"', STORED),
        ('file = "y.bin"', 'mode = "fp32"\noptions = { quantize_output = true }', STORED),
        ('file = "y.bin", dtype = "int32"', 'mode = "fp32"', STORED),
        ('file = "y.bin", dtype = "uint8"', 'mode = "fp32"', STORED),
        ('file = "y.bin"', 'mode = "fp32"', OTHERS[::-1]),
        ('file = "y.bin"', 'mode = "fp32"', np.full(128, np.inf, np.float32)),
        ('file = "y.npy", format = "fp32", atol = 1e30', 'mode = "fp32"', 0 * STORED),
    ],
)
def test_integers_and_numbers_do_not_match_a_nan(ipu, golden, settings, loaded):
    write(ipu, golden, settings, loaded)
    assert "error[mismatch]" in ipu("run k.asm", status=1).stderr


@pytest.mark.parametrize(("got", "status"), [(0x7F, 0), (0x7E, 1)])
def test_the_nans_of_fp8_match(ipu, got, status):
    ipu.write({"k.asm": "bkpt;;", "x.bin": bytes([got]), "y.bin": b"\xff"})
    ipu("run k.asm --isa 2026.03 --mode fp8_e4m3 --load x.bin@0 --expect y.bin@0:fp8", status)


def test_graph_verification_matches_nans_and_no_two_integers():
    assert compare(STORED.view("f4"), OTHERS.view("f4"), Tolerance.exact())
    assert not compare(STORED, OTHERS, Tolerance.exact())
    assert compare([2**60], [2**60 + 3], Tolerance.exact()).max_abs_err == 3
    assert not compare([2**60], [2**60 + 3], Tolerance.ulps(2))


@pytest.mark.parametrize(
    ("layout", "shape"),
    [
        (Layout(), (700,)),
        (Layout(pad=2.0), (3, 600)),
        (Layout(), (3, 5, 130)),
        (Layout("lane0_rows"), (3, 5)),
        (Layout("channel_major"), (3, 2, 2, 9)),
        (Layout("tiled", 1), (5, 1, 130)),
        (Layout("halo_tiled", 1), (3, 2, 130)),
        (Layout("conv_weight_groups"), (5, 20, 3, 3)),
        (Layout(), ()),
        (Layout("channel_major"), (2, 7, 9)),
        (Layout("transposed"), (7, 9)),
        (Layout("transposed"), (130, 2, 3)),
        (Layout("transposed"), (700,)),
        (Layout("chunk_interleaved"), (3, 9, 32)),
        (Layout("tiled_guard"), (5, 2, 9)),
        (Layout("tiled_guard"), (1, 130)),
    ],
)
def test_parts_give_the_result_of_the_whole(monkeypatch, layout, shape):
    monkeypatch.setattr(tensor_layout, "_BLOCK_ROWS", 4)
    machine = Machine(REVISIONS["2026.10"], "fp32")
    region = Region("x", 512, format=RowFormat.named("fp32"), shape=shape, layout=layout)
    data = np.random.default_rng(0).random(shape, np.float32)
    regions.store_region(machine, region, data)
    rows = tensor_layout.pack(data, layout)
    assert machine.read(512, rows.nbytes) == rows.tobytes()
    assert np.array_equal(read_region(machine, region), data)
    data.flat[-1] += 1
    verdict = expectation(machine, region, data).verdict(machine)
    assert verdict.wrong == 1
    assert verdict.first[0].index == tuple(size - 1 for size in shape)
    assert verdict.first[0].address == 512 + 4 * tensor_layout.positions(shape, layout).flat[-1]
