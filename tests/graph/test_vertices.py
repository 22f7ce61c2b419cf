import runpy

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from ipu_graph import (
    CompileError,
    IpuDevice,
    Operator,
    ShapedArray,
    TileFault,
    declare_ipu_tile_primitive,
    jit,
    lax,
    state,
    tile_constant_sharded,
    tile_map,
    tile_put_sharded,
)
from ipu_graph.operators import Copy
from tests.graph.samples import F32, I8, I32, N, launches, ramp

TILES = (4, 1)
X = ramp(2, 3, 128) / 4
HEADER = "input x: float32[3, 128]\noutput y: float32[3, 128]"
SCALE = """
top: LDR_MULT_REG r0 lr1 {{ x.base }};;
    MULT.VE lr0 {{ cr(FACTOR) }} 0 lr0 cr15; ACC.ADD.FIRST; ACTIVATE.QUANTIZE identity cr15;
    STR_POST_AAQ_REG lr1 {{ y.base }};;
    INC lr1 {{ pitch }}; BLT lr1 {{ cr((LINES - 1) * pitch) }} top;;
    BKPT;;
"""


def scale(factor="2", lines="x.lines"):
    return SCALE.replace("FACTOR", factor).replace("LINES", lines)


def same_shape_p(x):
    return {"y": x}, None, None, 20


@pytest.fixture
def vertex(tmp_path):
    def make(code, header=HEADER, declaration=same_shape_p):
        path = tmp_path / "vertex.asm"
        path.write_text(f"{{# ipu:vertex\n{header}\n#}}{code}" if header else code)
        return declare_ipu_tile_primitive("Vertex<{x}>", gp_filename=path)(declaration)

    return make


def put(x):
    return tile_put_sharded(x, TILES)


@pytest.mark.parametrize("dtype", [F32, I32, I8])
def test_the_first_operand_sets_the_mode(vertex, dtype):
    double_p, x = vertex(scale()), X.astype(dtype)
    graph = jit(lambda x: tile_map(double_p, put(x)))
    assert_array_equal(graph(x), 2 * x)
    entry = launches(graph.last_profile)[0]
    assert (entry.kernel, entry.cycles, entry.perf_estimate) == (f"Vertex<{x.dtype}>", 10, 20)


def test_per_call_attributes_and_the_tile_index_reach_the_crs(vertex):
    primitive = vertex(
        scale("k + tile_index", "rows"),
        f"{HEADER}\nscratchpad k: int = 1\nscratchpad rows: int = 3",
    )

    @jit
    def graph(x, *, n: N):
        return tile_map(primitive, put(x), k=10 * n, rows=n)

    expected = np.zeros_like(X)
    for n in (1, 3, 2):
        expected[:, :n] = X[:, :n] * np.array([10 * n, 10 * n + 1])[:, None, None]
        assert_array_equal(graph(X, n=n), expected)
    assert_array_equal(tile_map(primitive, put(X), k=5, rows=3)[0], 5 * X[:1])
    with pytest.raises(ValueError, match="too large for a CR"):
        graph(X, n=2**30)


def test_an_operator_passes_its_bound_on_to_a_vertex(vertex):
    primitive = vertex(scale(lines="rows"), f"{HEADER}\nscratchpad rows: int = 3")

    class Double(Operator):
        def build(self, x):
            shard = tile_put_sharded(x.reshape(1, *x.shape), self.tiles)
            return tile_map(primitive, shard, rows=self.valid).array[0]

        def reference(self, x):
            return 2 * x

    @jit
    def graph(x, *, n: N):
        return Double.step(x[:n])

    graph.compile(x=X[0], check=True)
    assert_array_equal(graph(X[0], n=2), [*2 * X[0, :2], np.zeros(128)])
    assert launches(graph.last_profile)[0].xmem_writes == 2


def test_a_vertex_needs_no_inputs(vertex):
    def arange_p(size, dtype=F32):
        return {"y": ShapedArray((size,), dtype)}, {"x": np.arange(size, dtype=dtype)}, None, 4

    primitive = vertex(scale("tile_index"), HEADER.replace("input", "constant"), arange_p)
    result = tile_map(primitive, tiles=(3, 0, 1), size=200, dtype=I32)
    assert_array_equal(result.array, np.outer(range(3), range(200)).astype(I32), strict=True)


def test_an_update_in_place_copies_only_what_is_still_needed(vertex):
    def in_place_p(x):
        return {"x": x}, None, None, 10

    double_p = vertex(scale().replace("y.base", "x.base"), HEADER.replace(" y:", " x:"), in_place_p)
    chain = jit(lambda x: tile_map(double_p, tile_map(double_p, put(x))))
    assert_array_equal(chain(X), 4 * X)
    assert chain.compile(x=X).image.layout[1].peak_bytes == X[0].nbytes
    kept = state(X.shape, tiles=TILES)

    @jit
    def graph(x):
        Copy.step(x, kept)
        sources = put(x), tile_constant_sharded(X, TILES), put(kept)
        return [*(tile_map(lax.add_p, tile_map(double_p, s), s) for s in sources), kept]

    for _ in range(2):
        assert_array_equal(graph(X), [3 * X, 3 * X, 3 * X, X])


def test_cpu_and_reference_need_a_numpy_form(vertex):
    primitive = vertex(scale("k"), f"{HEADER}\nattribute k: int = 2")
    graph = jit(lambda x: tile_map(primitive, put(x), k=3))
    with pytest.raises(NotImplementedError, match="def_impl"):
        graph.reference(X)
    graph.compile(x=X, check=True)
    assert_array_equal(graph(X), 3 * X)

    primitive.def_impl(lambda x, k: x * k)
    with IpuDevice(backend="cpu"):
        assert_array_equal(graph(X), 3 * X)
    primitive.def_impl(lambda x: x * 3.1)
    with pytest.raises(AssertionError, match="same_shape"):
        graph(X)
    primitive.def_impl(lambda x: x[0])
    with pytest.raises(ValueError, match="gives the shapes"):
        graph.reference(X)


def test_an_edit_to_a_vertex_or_to_what_it_includes_is_seen(vertex, tmp_path):
    for factor in (2, 3):
        (tmp_path / "factor.jinja").write_text(f"{{% set k = {factor} %}}")
        primitive = vertex('{% from "factor.jinja" import k %}' + scale("k"))
        assert_array_equal(tile_map(primitive, put(X)), factor * X)


FOURTEEN_CRS = "{% for i in range(2, 16) %} SET lr0 {{ cr(i) }};; {% endfor %}"


@pytest.mark.parametrize(
    ("code", "header", "attrs", "error", "message"),
    [
        (scale(), "", {}, CompileError, "has no .* header"),
        (scale(), HEADER + "\ninptu z: int8[1]", {}, CompileError, "vertex.asm:4"),
        (scale(), HEADER.replace("y:", "z:"), {}, CompileError, "lacks the output `y`.* `z`"),
        (scale(), HEADER, {"k": 1}, CompileError, "lacks the attribute `k`"),
        (scale(), HEADER + "\nattribute k: int = 1", {}, CompileError, "gives the attribute `k`"),
        (scale(), HEADER + "\nattribute k: int = 1", {"k": 1.5}, TypeError, "an integer"),
        (scale(), HEADER + "\nattribute k: float = 1", {"k": "1"}, TypeError, "a float"),
        ("\nJUMP;;", HEADER, {}, CompileError, "vertex.asm:5"),
        (FOURTEEN_CRS, HEADER, {}, CompileError, "no CR is left"),
        ("{% for i in range(1025) %} NOP;; {% endfor %}", HEADER, {}, CompileError, "1024"),
    ],
)
def test_a_bad_vertex_is_refused(vertex, code, header, attrs, error, message):
    with pytest.raises(error, match=message):
        tile_map(vertex(code, header), put(X), **attrs)


def test_a_bad_declaration_is_refused(vertex, tmp_path):
    def shapeless_p(x):
        return {"y": x}

    with pytest.raises(ValueError, match="must end in `_p`"):
        vertex(scale(), declaration=lambda x: None)
    with pytest.raises(TypeError, match="must return"):
        tile_map(vertex(scale(), declaration=shapeless_p), put(X))
    with pytest.raises(CompileError, match=r"absent\.asm: No such file"):
        tile_map(declare_ipu_tile_primitive("V", tmp_path / "absent.asm")(same_shape_p), put(X))


def test_a_fixed_attribute_takes_no_per_call_value(vertex):
    primitive = vertex(scale("k"), f"{HEADER}\nattribute k: int = 2")

    def body(x, *, n: N):
        return tile_map(primitive, put(x), k=n)

    with pytest.raises(CompileError, match="declare it as `scratchpad`"):
        jit(body).compile(x=X)


def test_a_fault_names_its_tile_step_and_line(vertex):
    code = "\nSET lr1 {{ cr(20000 * tile_index) }};;\nLDR_MULT_REG r0 lr1 {{ x.base }};;\nBKPT;;"
    with pytest.raises(TileFault, match=r"same_shape on tile 1: .*vertex\.asm:6") as caught:
        tile_map(vertex(code), put(X))
    fault = caught.value
    assert (fault.tile, fault.step, fault.pc, fault.line) == (1, "same_shape", 1, 6)


def test_an_endless_kernel_is_a_fault(vertex):
    with pytest.raises(TileFault, match=r"100000 cycles.*perf_estimate"):
        tile_map(vertex("\ntop: B top;;"), put(X))


@pytest.mark.parametrize(
    "code", [scale(lines="4"), scale().replace("y.base", "x.base")], ids=["past", "input"]
)
def test_check_faults_on_a_store_outside_the_outputs(vertex, code):
    graph = jit(lambda x: tile_map(vertex(code), put(x)))
    graph(X)
    graph.compile(x=X, check=True)
    with pytest.raises(TileFault, match="outside the kernel's outputs") as caught:
        graph(X)
    assert (caught.value.kind, caught.value.line) == ("stray-store", 7)


def test_a_primitive_in_the_wrong_place(vertex):
    double_p = vertex(scale())
    with pytest.raises(TypeError, match=r"write tile_map\(same_shape_p, "):
        double_p(put(X))
    with pytest.raises(TypeError, match="takes the primitive first"):
        tile_map(put(X), double_p)


@pytest.mark.parametrize(
    ("output", "estimate", "message"),
    [(X[0], None, "and a number of cycles"), ((3, 128), 20, r"ShapedArray\(shape, dtype\)")],
)
def test_a_declaration_that_leaves_something_out(vertex, output, estimate, message):
    def partial_p(x):
        return {"y": output}, None, None, estimate

    with pytest.raises(TypeError, match=message):
        tile_map(vertex(scale(), declaration=partial_p), put(X))


def test_a_vertex_is_found_beside_its_declaration(vertex, tmp_path):
    vertex(scale())
    (tmp_path / "declares.py").write_text("def double_p(x): return {'y': x}, None, None, 20")
    declaration = runpy.run_path(str(tmp_path / "declares.py"))["double_p"]
    double_p = declare_ipu_tile_primitive("Double", gp_filename="vertex.asm")(declaration)
    assert_array_equal(tile_map(double_p, put(X)).array, 2 * X)
