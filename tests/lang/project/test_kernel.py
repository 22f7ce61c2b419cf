import random
import re
import zlib

import numpy as np
import pytest

from ipu_lang.project import (
    CaseError,
    Layout,
    RowFormat,
    case_from_mapping,
    cases_for,
    cases_under,
    settings_for,
)
from ipu_lang.project.expressions import ExpressionScope, holds
from ipu_lang.project.kernel.abi import float_word
from ipu_lang.source import Source

SCALE = """\
[kernel]
formats = ["fp32", "e4"]

[params]
rows = { type = "int", min = 1 }
width = { type = "int", default = 200, multiple_of = 4 }
s = { type = "float", default = 2 }
biased = { type = "bool", default = false }

[derived]
tiles = "ceil(width / 128)"
shape_format = "halves(ds(128), case_qf)"
end = "base(y) + rows * tiles"

[inputs.x]
shape = ["rows", "width"]
range = { nx8 = [0, 4] }

[inputs.bias]
shape = ["width"]
when = "biased"

[outputs.y]
shape = ["rows", "width"]

[scratch.ones]
shape = [1]
fill = "s / 8"

[abi]
x = "CR0"
bias = "CR3"
y = { register = "cr4", offset = -9 }
s = "CR5"
shape_format = "CR6"
end = "LR2"

[golden]
tolerance = { fp32 = { tier = "FP32_ORDER", atol = 0.5, why = "sums" }, nx8 = "NX8_STEP" }

[cases.default]
rows = 4
generator = "data.py:ramp"

[cases.grid]
rows = [1, 2]
biased = [true, false]
formats = ["fp32"]

[cases.mine]
rows = 1
formats = ["fp32"]
inputs = { x = "x.npy" }
expected = { y = "y.npy" }
"""


@pytest.fixture
def kernel(write):
    """Write the kernel with one passage changed, and return its source."""

    def kernel(old="", new="", family="eltwise"):
        assert old in SCALE
        write(f"kernels/{family}/scale/kernel.toml", SCALE.replace(old, new, 1))
        return Source.read(write(f"kernels/{family}/scale/scale.asm", "NOP;;"))

    return kernel


def case_named(source, name):
    return next(case for case in cases_for(source.path) if case.name == name)


def rows(case):
    regions = (*case.load, *case.expect, *case.unjudged)
    return {region.name: region.address // region.format.row_bytes for region in regions}


def test_the_template_sees_the_default_case(kernel, write):
    write("ipu.toml", 'isa = "2026.08"')
    write("ipu_kernels/asm_lib/loops.asm.j2")
    settings = settings_for(kernel())
    assert (settings.isa, settings.isa_reason, settings.diagnostics) == (
        "2026.10",
        "kernel.toml",
        (),
    )
    names = dict(settings.variables)
    cr, lr = names.pop("cr"), names.pop("lr")
    shapes = {"x": [4, 200], "y": [4, 200], "ones": [1]}
    assert names == {
        "rows": 4,
        "width": 200,
        "s": 2.0,
        "biased": False,
        "format": "fp32",
        "shapes": shapes,
    }
    assert (cr.lookup("y"), lr.lookup("end"), lr.names()) == ("CR4", "LR2", ("end",))
    assert settings.definitions["cr.y"].line == 33
    assert [folder.name for folder in settings.folders] == ["scale", "eltwise", "asm_lib"]
    for misuse, message in [
        (lambda: cr.lookup("end"), r"write `lr\.end`"),
        (lambda: cr.lookup("bias"), "`biased` is false"),
        (lambda: cr.lookup("shape_fmt"), "did you mean `shape_format`"),
        (lambda: str(cr), "cannot be printed"),
        (lambda: list(lr), "cannot be iterated"),
    ]:
        with pytest.raises(ValueError, match=message):
            misuse()


def test_a_file_with_its_own_header_beside_a_kernel_stands_alone(kernel):
    other = Source("{# ipu:params\nn: int = 1\n#}", kernel().path.with_name("other.asm"))
    assert settings_for(other).variables == {"n": 1}


def test_cases_multiply_out_with_formats_and_variants(kernel, write, tmp_path):
    source = kernel()
    write(
        "kernels/eltwise/registry.toml",
        """
        [[kernel]]
        name = "triple"
        template = "scale"
        params = { s = 3, rows = 2 }
        formats = ["e4"]
        cases = ["default"]
        [[kernel]]
        name = "other"
        template = "shift"
        """,
    )
    cases = cases_for(source.path)
    assert [case.name for case in cases] == [
        "default",
        "default@e4",
        "grid[rows=1,biased=true]",
        "grid[rows=1,biased=false]",
        "grid[rows=2,biased=true]",
        "grid[rows=2,biased=false]",
        "mine",
        "triple/default",
    ]
    assert cases_under(tmp_path) == cases
    assert not any(case.obstacles for case in cases)
    variant = cases[-1]
    assert (variant.mode, variant.define["rows"], variant.define["s"]) == ("nx8", 2, 3.0)
    assert variant.load[0].seed == zlib.crc32(b"triple/default/x")
    assert cases[2].load[1].seed == zlib.crc32(b"scale/grid[rows=1,biased=true]/bias")


def test_a_case_is_set_up_without_python(kernel):
    wide, narrow = cases_for(kernel().path)[:2]
    assert rows(wide) == rows(narrow) == {"x": 0, "y": 8, "ones": 16}
    assert (wide.cr, wide.lr) == ({4: 0xFFFFFFFF, 5: 0x40000000, 6: 0x1080}, {2: 16})
    assert (narrow.cr[5], narrow.cr[6]) == (0x148000, 0x01481080)
    assert (wide.load[0].range, narrow.load[0].range) == ((-1, 1), (0, 4))
    assert (wide.load[1].shape, wide.load[1].fill) == ((1, 128), 0.25)
    assert [(y.rtol, y.atol, y.ulps) for y in wide.unjudged + narrow.unjudged] == [
        (1e-5, 0.5, 0),
        (0, 0, 1),
    ]
    assert (wide.max_cycles, wide.allowed_crs) == (10**6, {0, 1, 4, 5, 6, 15})
    assert not wide.checked and "seeded data" in wide.notes[0]


@pytest.mark.parametrize(
    ("old", "new", "placed"),
    [
        ('fill = "s / 8"', 'after = "x"', {"x": 0, "ones": 8, "y": 9}),
        ('fill = "s / 8"', 'after = "bias"', {"x": 0, "y": 8, "ones": 16}),
        ("[outputs.y]", '[outputs.y]\nrow = "5120 / row_bytes"', {"x": 0, "ones": 8, "y": 10}),
    ],
)
def test_tensors_are_placed_at_the_expected_rows(kernel, old, new, placed):
    assert rows(cases_for(kernel(old, new).path)[0]) == placed


def test_overrides_work_the_case_out_again(kernel, tmp_path):
    source = kernel()
    first = case_from_mapping({"cr": {9: 1}, "max_cycles": 5}, tmp_path, cases_for(source.path)[0])
    case = case_from_mapping({"define": {"rows": "1"}, "mode": "nx8"}, tmp_path, first)
    assert (rows(case), case.cr[9], case.max_cycles) == ({"x": 0, "y": 2, "ones": 4}, 1, 5)
    settings = settings_for(source, case=case, define={"biased": "yes"})
    assert (settings.variables["format"], settings.variables["rows"]) == ("e4", 1)
    assert settings.case.cr[3] == 2
    for mapping, message in [
        ({"define": {"row": 1}}, "did you mean"),
        ({"format": "e5"}, "fp32, e4"),
    ]:
        with pytest.raises(CaseError, match=message):
            case_from_mapping(mapping, tmp_path, case)


def test_a_golden_counts_only_for_the_inputs_it_was_made_from(kernel, tmp_path):
    mine = case_named(kernel(), "mine")
    assert mine.checked and mine.load[0].file.name == "x.npy"
    own_input = {"load": [{"file": "a.npy", "address": 0}]}
    assert not case_from_mapping(own_input, tmp_path, mine).checked
    assert not case_from_mapping({"define": {"s": 4}}, tmp_path, mine).checked
    both = case_from_mapping(
        own_input | {"expect": [{"name": "y", "file": "b.npy"}]}, tmp_path, mine
    )
    assert both.checked and (both.expect[0].file.name, both.expect[0].atol) == ("b.npy", 0.5)


def test_a_layout_is_known_by_family_and_name(kernel, write):
    def layouts(pack, family):
        case = cases_for(kernel("[outputs.y]", f'[outputs.y]\npack = "{pack}"', family).path)[0]
        return [region.layout for region in case.unjudged if not region.is_packed]

    assert layouts("transposed", "linear") == [Layout("transposed")]
    assert layouts("transposed", "eltwise") == []
    assert layouts("output_major_weights", "eltwise") == [Layout()]
    write("kernels/eltwise/pack.py", "def output_major_weights(): ...")
    assert layouts("output_major_weights", "eltwise") == []


def test_ready_made_rows_stand_in_for_a_python_layout(kernel, tmp_path):
    np.save(tmp_path / "rows.npy", np.zeros((3, 128)))
    (tmp_path / "rows.bin").write_bytes(bytes(1024))
    case = cases_for(kernel("[inputs.x]", '[inputs.x]\npack = "spiral"').path)[0]
    array, raw = (
        case_from_mapping({"load": [{"name": "x", "file": name}]}, tmp_path, case)
        for name in ("rows.npy", "rows.bin")
    )
    assert (array.obstacles, array.load[0].shape, rows(array)["y"]) == ((), (3, 128), 3)
    assert (raw.load[0].format, raw.unjudged[0].address) == (None, 1024)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[inputs.x]", '[inputs.x]\npack = "spiral"', "`x` needs `spiral`, which is Python"),
        ('fill = "s / 8"', 'bytes = "masks.py:make"', "`ones` needs `masks.py:make`"),
        ("[kernel]", '[kernel]\nstages = "run.py:main"', "`stages`"),
        ("[outputs.y]", '[outputs.y]\nunit = "bytes"', "whole rows"),
        ("default = 2 }", "default = 0.1 }", "no binary32 equals"),
        ('fill = "s / 8"', "row = 0", "but CR0 already holds 0"),
        ('fill = "s / 8"', "row = 1048576", "XMEM has 1048576"),
        ('fill = "s / 8"', 'after = "ones"', "cycle"),
        ("[scratch.ones]", "row = 20\n[scratch.ones]\nrow = 21", "overlaps `y`"),
        ('s = "CR5"', 's = "CR4"', "CR4 already holds"),
        ('end = "LR2"', 'ned = "LR2"', "did you mean `end`?"),
        ("base(y) +", "base(y) * 0x100000000 +", "to 4294967295"),
        ("{ nx8 = [0, 4] }", "[4]", "`[low, high]`"),
        ('"FP32_ORDER"', '"FP32_ODER"', "did you mean `FP32_ORDER`?"),
        ('generator = "data.py:ramp"', 'inputs = { x = "../x.npy" }', "out of the kernel's folder"),
    ],
)
def test_what_only_a_run_needs_does_not_stop_rendering(kernel, old, new, message):
    settings = settings_for(kernel(old, new))
    assert settings.diagnostics == ()
    (obstacle,) = settings.case.obstacles
    assert message in obstacle.message


@pytest.mark.parametrize(
    ("old", "new", "place", "message"),
    [
        ("rows = 4", "rows = 0", "0", "at least 1"),
        ("rows = 4", "rows = true", "true", "of type int"),
        ("rows = 4", "rows = 4\nwidht = 4", "widht", "did you mean `width`?"),
        ("rows = 4", "", "rows", "has no value"),
        ("rows = 4", "rows = []", "default", "make 0 cases"),
        ("default = 200", "default = 201", "201", "a multiple of 4"),
        ("ceil(width / 128)", "width / 128", '"width / 128"', "25/16, which is not an integer"),
        ('["width"]\nwhen = "biased"', '["end"]', '"end"', "may feed only `[abi]`"),
        ('when = "biased"', 'when = "(biased)"', '"(biased)"', "without parentheses"),
        ('s = "CR5"', 's = "CR1"', "s", "neither CR0, CR1"),
        ('s = "CR5"', 's = "LR5"', "s", "only a CR"),
        ('"e4"]', '"s1e7w4"]', '"s1e7w4"', "more than 4 bits"),
    ],
)
def test_a_mistake_in_the_kernel_is_a_template_error(kernel, old, new, place, message):
    (found,) = settings_for(kernel(old, new)).diagnostics
    assert (found.code, found.severity, found.span.text) == ("template", "error", place)
    assert message in found.message


def test_unknown_keys_are_warnings(kernel):
    settings = settings_for(kernel("[golden]", "[later]\n[golden]"))
    assert [d.severity for d in settings.diagnostics] == ["warning"]
    assert settings.variables["rows"] == 4


def test_no_value_of_the_wrong_type_raises(kernel):
    source, rng = kernel(), random.Random(2)
    values = list(re.finditer(r'"[^"]*"|\[[^][]*\](?=\n|\s})(?<!\w\]\n)|\b\d+\b|\{[^{}]*\}', SCALE))
    wrong = ["1", "-1", "nan", "true", '""', '"x"', "[]", "[[1]]", "{}", "{ a = 1 }", "2026-01-01"]
    outcomes = set()
    for _ in range(400):
        value = rng.choice(values)
        text = SCALE[: value.start()] + rng.choice(wrong) + SCALE[value.end() :]
        settings = settings_for(source, read=lambda path, text=text: Source(text, path))
        outcomes.add(bool(settings.diagnostics))
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("1 / 3 * 3", 1),
        ("-7 // 2 + -7 % 4", -3),
        ("max(1, min(5, 0x3), ceil(5 / 2))", 3),
        ("ds(30, 4, mask_type=2)", 0x4A1E),
        ("qf(1, 4)", 0x0148),
        ("qf(1, 0, dynamic=1)", 0x1108),
        ("constant(5, 127, 4)", 0x147F05),
        ("halves(-1, 2)", 0x2FFFF),
    ],
)
def test_an_expression_gives_its_value(expression, value):
    assert ExpressionScope().whole(expression) == value


@pytest.mark.parametrize(
    "expression",
    [
        "2 ** 3",
        "1.5 * 2",
        "1 / 0",
        "open(1)",
        "a.b",
        "ds(129)",
        "ds(1, 3)",
        "qf()",
        "-" * 999 + "a",
    ],
)
def test_an_invalid_expression_is_refused(expression):
    with pytest.raises(
        ValueError, match=r"cannot use|zero|unknown|gives|wrongly|deeply|not an exp"
    ):
        ExpressionScope().whole(expression)


def test_conditions_bind_as_in_python():
    flags = {"a": True, "b": False}
    assert holds("a or b and b", flags) and not holds("not a and b or not not b", flags)


@pytest.mark.parametrize(
    ("value", "name", "word"),
    [
        (1.0, "e4", 0x147F00),
        (-1.5, "dynamic", 0x127F90),
        (0.0, "e4", 0x140078),
        (1 + 1 / 64, "e4", 0x117F01),
        (-1.0, "s0e3w6", 0x117F80),
    ],
)
def test_nx8_constants_take_the_first_format_then_the_lowest_scale(value, name, word):
    assert float_word(value, RowFormat.named(name)) == word


def test_an_nx8_constant_is_never_rounded():
    with pytest.raises(ValueError, match="no NX8 constant"):
        float_word(1 + 1 / 256, RowFormat.named("e4"))
