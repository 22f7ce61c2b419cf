import pytest
from jinja2 import Environment

from ipu_lang.isa import REVISIONS
from ipu_lang.project import Header, settings_for
from ipu_lang.project.headers.launch_values import Base, evaluate
from ipu_lang.project.headers.vertex import (
    FLOAT_LINE,
    Attribute,
    Vertex,
    VertexOperand,
    bind_vertex,
    read_vertex,
)
from ipu_lang.source import Source

AXPY = Source("""{# ipu:vertex
input  x: int8[4, 200]
input  y: int8[4, 200]
output y: int8[4, 200]   # in place
temp   t: int32[]
attribute taps: int = 3
attribute bias: float = 0
attribute scale: float = 2.5
scratchpad n: int = 100
#}""")


def test_the_header_declares_operands_and_attributes():
    vertex, found = read_vertex(Header.find(AXPY, "ipu:vertex"))
    assert found.diagnostics == []
    assert vertex.operands[2:] == (
        VertexOperand("output", "y", "int8", (4, 200)),
        VertexOperand("temp", "t", "int32", ()),
    )
    assert vertex.attributes[2:] == (Attribute("scale", 2.5), Attribute("n", 100, per_call=True))


def test_the_editor_renders_from_samples():
    settings = settings_for(AXPY, define={"taps": "5", "scale": 1})
    names = settings.variables
    assert (settings.isa, settings.diagnostics, settings.undeclared) == ("2026.08", (), ())
    assert (names["dtype"], names["pitch"], names["taps"]) == ("int8", 4, 5)
    assert [names["x"].lookup(member) for member in ("shape", "lines")] == [(4, 200), 8]
    assert names["scale"].lookup("lane") == 1
    assert settings.definitions["n"].line == 9


def test_the_runtime_renders_with_its_own_variables_and_reads_the_crs_back():
    operands = (VertexOperand("input", "x", "float32", (128,)),)
    bound = bind_vertex(
        Vertex(operands, (Attribute("scale", 0.5), Attribute("n", 0, True))), REVISIONS["2026.08"]
    )
    names = settings_for(AXPY, define=bound.variables).variables
    text = "{{ cr(clamp(n - tile_index * 256, 0, 256) // 128) }} {{ cr(1) }} {{ cr(-1) }}"
    template = Environment().from_string(text)
    assert template.render(names) == template.render(names) == "cr2 cr1 cr3"
    assert [names[name].lookup("base") for name in ("x", "scale", "x")] == ["cr4", "cr5", "cr4"]
    assert (bound.crs[5], bound.floats) == (Base(FLOAT_LINE), (0.5,))
    values, bases = {"n": 400, "tile_index": 1}, {"x": 7, FLOAT_LINE: 9}
    assert [evaluate(term, values, bases) for term in bound.crs.values()] == [1, -1, 7, 9]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{% for k in range(2, 16) %}{{ cr(k) }}{% endfor %}", "no CR is left for `15`"),
        ("{{ n + 1 }}", "cannot be printed"),
        ("{% if n %}{% endif %}", "known only at launch"),
        ("{{ n == 0 }}", "known only at launch"),
        ("{{ range(n) }}", "known only at launch"),
        ("{{ cr(0.5) }}", "32-bit integers"),
        ("{{ cr(n // 0) }}", "division by zero"),
        ("{{ scale }}", "base, lane"),
    ],
)
def test_misuse_says_what_to_do(text, message):
    with pytest.raises(ValueError, match=message):
        Environment().from_string(text).render(settings_for(AXPY).variables)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("x float32", "declares no operand"),
        ("ouput y: float32[1]", "did you mean `output`?"),
        ("input y: float64[1]", "it can be float32, int32, int8"),
        ("input y: float32", "sample shape"),
        ("output x: float32[2]", "same dtype and shape"),
        ("attribute a: int", "needs a sample"),
        ("attribute pitch: int = 1", "reserved"),
        ("scratchpad a: float = 1", "it can be int"),
    ],
)
def test_a_bad_vertex_header_is_reported_at_its_line(line, message):
    (found,) = settings_for(Source(f"{{# ipu:vertex\ninput x: float32[1]\n{line}\n#}}")).diagnostics
    assert (found.code, found.span.text) == ("template", line)
    assert message in found.message
