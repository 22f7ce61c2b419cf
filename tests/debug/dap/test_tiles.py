"""The tiles of a graph as threads."""

import base64

import numpy as np
import onnx
import pytest

from ipu_graph.lowering.kernel_library import KERNELS
from tests.debug.dap.client import Refused
from tests.debug.dap.kernels import write
from tests.graph.onnx.small_models import perceptron

VERTEX = """\
{# ipu:vertex
input  x: float32[1, 8]
output y: float32[1, 8]
attribute factor: int = 1
attribute stray: int = 0
#}
    SET lr2 {{ cr(stray) }};;
row:
    LDR_CYCLIC_MULT_REG lr1 {{ x.base }} lr0;;
    MULT.RC.VE lr0 {{ cr(factor) }} 0 lr0 cr15; ACC.ADD.FIRST;;
    STR_ACC_REG lr1 {{ y.base }}; LDR_MULT_REG r0 lr2 cr0;;
    INC lr1 1; BLT lr1 {{ cr(x.lines - 1) }} row;;
    BKPT;;
"""
STORE = 11
SCRIPT = """\
import sys
import numpy as np
from ipu_graph import *

@declare_ipu_tile_primitive("Scale", "scale.asm")
def scale_p(x, factor, stray):
    return {"y": x}, None, None, 100

class Net(Graph):
    def body(self, x, z, *, n: Scratchpad[np.int32]):
        y = tile_map(scale_p, tile_put_sharded(x, (0, 2, 5)), factor=3, stray=int(sys.argv[1]))
        return y, operators.ReLU.step(z[:n])

y, _ = Net()(np.arange(30, dtype=np.float32).reshape(3, 2, 5), np.ones(8, np.float32), n=6)
print(y.array[:, 0, 0])
"""
MODEL_SCRIPT = """\
import numpy as np
from ipu_graph import onnx

onnx.load("net.onnx", "nx8").run({"x": np.full((2, 20), 0.5, np.float32)})
"""
MATMUL = KERNELS / "staged/matmul.asm"


@pytest.fixture
def graph(dap, tmp_path):
    def launch(*lines, stray=0):
        write(tmp_path, {"scale.asm": VERTEX, "net.py": SCRIPT})
        dap.break_at(tmp_path / "scale.asm", *lines)
        return dap.launch(script="net.py", argv=[stray], cwd=str(tmp_path))

    return launch


def test_a_breakpoint_in_a_vertex_stops_on_each_tile(dap, graph):
    assert graph({"line": STORE, "condition": "lr1 == 1"})["threadId"] == 1
    names = {thread["id"]: thread["name"] for thread in dap.ask("threads")["threads"]}
    assert names == {1: "tile 0", 3: "tile 2", 6: "tile 5"}
    assert dap.where() == [("scale.asm", STORE), ("Net.body", 11), ("<module>", 14)]
    assert [dap.move("continue")["threadId"] for _ in range(2)] == [3, 6]
    assert dap.evaluate("x[1]") == "[25.0, 26.0, 27.0, 28.0, 29.0]"
    assert dap.evaluate("y[0, :2]") == "[60.0, 63.0]"
    assert list(dap.view("Memory")) == ["x", "y", "xmem"]
    assert dap.ask("threads")["threads"] == [{"id": 6, "name": "tile 5"}]
    assert dap.view("Machine")["n"] == "6"
    assert dap.ask("stackTrace", threadId=1)["stackFrames"] == []
    with pytest.raises(Refused, match="tile 0 is idle"):
        dap.ask("stepIn", threadId=1)
    assert dap.move("continue")["exitCode"] == 0


def test_names_have_the_values_of_the_launch_and_not_of_the_header(dap, graph):
    graph(STORE)
    assert (dap.number("factor"), dap.number("x.lines")) == (3, 2)
    assert dap.evaluate("row(x.base)[:2]") == dap.evaluate("x[0, :2]") == "[0.0, 1.0]"


def test_a_step_moves_only_the_chosen_tile(dap, graph, tmp_path):
    graph(STORE)
    dap.break_at(tmp_path / "scale.asm")
    dap.thread = 6
    assert dap.move("stepIn")["threadId"] == 6
    frames = {id: dap.ask("stackTrace", threadId=id)["stackFrames"][0]["id"] for id in (1, 3, 6)}
    assert [dap.number("cycle", frameId=frame) for frame in frames.values()] == [3, 0, 1]
    dap.evaluate("x[0, 0] = 1", context="repl", frameId=frames[3])
    dap.move("stepBack")
    assert dap.move("continue")["exitCode"] == 0
    assert dap.output().endswith("[ 0.  3. 60.]\n")


def test_a_fault_in_a_tile_stops_and_then_reaches_the_script(dap, graph):
    assert "xmem-range" in graph(stray=1 << 20)["description"]
    assert dap.line() == STORE
    assert [dap.move("continue")["threadId"] for _ in range(2)] == [3, 6]
    assert dap.move("continue")["exitCode"] == 1
    assert "TileFault" in dap.output()


def test_a_memory_reference_stays_with_its_tile(dap, graph, tmp_path):
    graph(STORE)
    dap.break_at(tmp_path / "scale.asm")
    frame = dap.ask("stackTrace", threadId=3)["stackFrames"][0]["id"]
    reference = dap.ask("evaluate", expression="x", frameId=frame)["memoryReference"]
    data = dap.ask("readMemory", memoryReference=reference, count=4)["data"]
    assert base64.b64decode(data) == np.float32(10).tobytes()
    data = base64.b64encode(np.float32(2).tobytes()).decode()
    dap.ask("writeMemory", memoryReference=reference, data=data)
    dap.move("continue")
    assert dap.output().endswith("[ 0.  6. 60.]\n")


def test_the_console_follows_the_selected_tile_until_the_next_stop(dap, graph):
    graph(STORE)
    dap.ask("ipu/selectThread", threadId=6)
    assert dap.evaluate("tile_index", context="repl") == "2 (on tile 5)"
    assert dap.ask("ipu/lanes")["tile"] == 5
    dap.move("stepIn")
    assert dap.evaluate("tile_index", context="repl") == "0 (on tile 0)"


def test_every_kind_of_attribute_can_be_evaluated(dap, tmp_path):
    declared = """stray: int = 0
attribute bias: float = 0.0
attribute gain: float = 1.0
attribute flip: bool = false
attribute kind: str = a
scratchpad n: int = 1"""
    script = SCRIPT.replace("x, factor, stray", "x, factor, stray, bias, gain, flip, kind, n")
    given = "stray=0, bias=0.5, gain=2.5, flip=True, kind='b', n=n + 1"
    script = script.replace("stray=int(sys.argv[1])", given)
    write(tmp_path, {"scale.asm": VERTEX.replace("stray: int = 0", declared), "net.py": script})
    dap.break_at(tmp_path / "scale.asm", STORE + 5)
    dap.launch(script="net.py", cwd=str(tmp_path))
    values = [dap.evaluate(name) for name in ("bias", "gain", "flip", "kind", "n")]
    assert values == ["0.5", "2.5", "1 (true)", "b", "7"]


def test_a_vertex_on_its_own_runs_in_the_mode_of_its_operands(dap, saved):
    dap.launch(program=saved(VERTEX), stopOnEntry=True)
    assert dap.view("Machine")["mode"] == "fp32"
    dap.launch(program=saved(VERTEX), stopOnEntry=True, mode="int8")
    assert dap.view("Machine")["mode"] == "int8"


@pytest.mark.slow
def test_a_models_kernel_stops_under_the_name_of_its_node(dap, tmp_path):
    onnx.save(perceptron(), tmp_path / "net.onnx")
    write(tmp_path, {"model.py": MODEL_SCRIPT})
    lines = (MATMUL.read_text("utf-8")).splitlines()
    line = next(n for n, text in enumerate(lines, 1) if "LD.MULT r0" in text)
    dap.break_at(MATMUL, line)
    stop = dap.launch(script="model.py", cwd=str(tmp_path))
    frames = [
        frame["name"] for frame in dap.ask("stackTrace", threadId=stop["threadId"])["stackFrames"]
    ]
    assert frames == ["products", "matmul.asm", "MatMul in hidden", "<module>"]
    assert {"a", "b", "bias", "out", "x", "w1", "b1", "r"} <= set(dap.view("Memory"))
    assert dap.evaluate("a[0, 0, :2]") == dap.evaluate("x[0, 0, :2]") == "[0.5, 0.5]"
