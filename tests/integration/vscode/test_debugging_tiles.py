"""Vertices and the tiles of a graph in the debugger."""

from contextlib import contextmanager

import pytest

from tests.conftest import ROOT
from tests.debug.dap.test_tiles import SCRIPT, VERTEX

pytestmark = pytest.mark.tools


@contextmanager
def graph_stopped_at(code, text):
    """Debug a graph whose vertex triples `x` on tiles 0, 2 and 5."""
    with (
        code.file("vertex.asm", VERTEX),
        code.file("net.py", SCRIPT.replace("scale.asm", "vertex.asm")),
        code.launch_configuration(script="net.py", args=["0"]),
    ):
        code.open("vertex.asm")
        code.set_breakpoint(text, "vertex.asm")
        code.keyboard.press("F5")
        code.expect_stop(text, "vertex.asm")
        yield


def select(code, expect, row, tile):
    def attempt():  # the rows of the Call Stack view move as the stacks arrive
        row.click()
        expect(code.webview.locator(".legend")).to_contain_text(f"Tile {tile}")

    code.repeat(attempt)


def test_lanes_and_the_console_follow_the_selected_tile(code, expect):
    with graph_stopped_at(code, "BKPT"):
        code.debug_action("Show Lanes")
        expect(code.webview.locator(".legend")).to_contain_text("Tile 0")
        code.debug_action("Continue")
        expect(code.webview.locator(".legend")).to_contain_text("Tile 2")
        expect(code.find(".debug-call-stack .thread", "tile 0")).to_have_count(0)
        select(code, expect, code.find(".debug-call-stack .thread", "tile 5"), 5)
        code.screenshot("tiles")
        code.evaluate("tile_index + 0", "2 (on tile 5)")
        code.evaluate("factor + 0", "3 (on tile 5)")
        code.screenshot("tile-console")
        code.stop_debugging()


def test_the_memory_view_reads_and_writes_its_own_tile(code, expect):
    with graph_stopped_at(code, "STR_ACC_REG"):
        code.debug_action("Show Lanes")
        code.command("Remove All Breakpoints")
        code.expand(code.find(".debug-call-stack .monaco-list-row:has(.thread)", "tile 2"))
        select(code, expect, code.frames.filter(has_text="7:5"), 2)
        code.row_action(code.reveal_variable("Memory", "x"), "View Binary Data")
        expect(code.memory.locator("output")).to_have_text("10")
        code.memory.get_by_role("button", name="Write 2").click()
        expect(code.memory.locator("output")).to_have_text("2")
        code.screenshot("tile-memory")
        code.debug_action("Continue")
        expect(code.console).to_contain_text("[ 0.  6. 60.]")
        expect(code.find(".debug-toolbar")).to_be_hidden()


def test_f5_runs_a_float32_vertex_in_fp32(code):
    with code.file("alone.asm", VERTEX):
        code.open("alone.asm")
        code.set_breakpoint("BKPT", "alone.asm")
        code.keyboard.press("F5")
        code.expect_stop("BKPT", "alone.asm")
        code.reveal_variable("Machine", "mode")
        code.expect_value("mode", "fp32")
        code.screenshot("vertex")
        code.stop_debugging()


@pytest.mark.parametrize(
    ("layer", "shape", "step"),
    [
        ("encoder_layer(64, 2, 128)", (12, 64), "attention"),
        ("residual_block(64)", (1, 64, 6, 6), "products"),
    ],
)
def test_a_breakpoint_in_a_shipped_2026_10_kernel(code, shared_profile, expect, layer, shape, step):
    matmul = str(shared_profile.installed("ipu_graph/kernels/staged/matmul.asm"))
    script = f"""\
from tests.graph.staged.test_layers import *
with IpuDevice(num_tiles=1, isa="2026.10"):
    {layer}(normal(*{shape}))
"""
    with (
        code.file("layer.py", script),
        code.launch_configuration(script="layer.py", env={"PYTHONPATH": str(ROOT)}),
    ):
        code.open(matmul)
        code.set_breakpoint("LD.MULT r0", matmul)
        code.keyboard.press("F5")
        code.expect_stop("LD.MULT r0", matmul)
        expect(code.find(".debug-call-stack")).to_contain_text(step)
        code.screenshot(f"staged-{step}")
        code.stop_debugging()
