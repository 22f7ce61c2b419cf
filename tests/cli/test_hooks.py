"""A library kernel's hooks: what they are given, and what becomes of their failures."""

import json
import sys
import zlib

import numpy as np
import pytest

from ipu_emu.cases import build, read_region, run_case
from ipu_lang.project import cases_for
from tests.cli.kernels import COPY, COPY_TOML

HERE = "kernels/eltwise/copy"
PROGRAM = f"{HERE}/copy.asm"
PLAIN = COPY_TOML.partition("[cases.default]")[0]
DATA = """\
import numpy as np
def x(plan):
    return np.arange(100) % 7
def make(plan, rng):
    return {"x": x(plan)}
"""
HOOKED = 'generator = "data.py:make"\nexpected = { y = "data.py:x" }'
REVERSED = """\
from ipu_harness.packing import RowMajor
class Reversed(RowMajor):
    def rows(self, shape):
        return 1
    def to_rows(self, a, plan):
        return super().to_rows(a[::-1], plan)
    def from_rows(self, r, plan, shape):
        return super().from_rows(r, plan, shape)[::-1]
backwards = Reversed()
"""


@pytest.fixture
def kernel(ipu):
    """Write the copying kernel. `add` puts lines under headers, and `files` start at its folder."""

    def kernel(case=HOOKED, add=None, files=None, program=COPY):
        text = PLAIN
        for header, lines in (add or {}).items():
            text += "" if header in text else f"{header}\n"
            text = text.replace(header, f"{header}\n{lines}")
        own = {"copy.asm": program, "kernel.toml": f"{text}[cases.default]\n{case}\n"}
        own |= {"data.py": DATA, **(files or {})}
        ipu.write({f"{HERE}/{name}": content for name, content in own.items()})

    return kernel


def result(ipu, flags="", case="default"):
    [found] = json.loads(ipu(f"test -j1 --json --case {case} {flags}", status=None).stdout)
    return found


def outcome(folder, index=0):
    return run_case(build(cases_for(folder / PROGRAM)[index]))


def test_only_a_run_calls_hooks(ipu, kernel, folder):
    kernel(files={"data.py": DATA + "open(__file__ + '.ran', 'w').close()"})
    mark = folder / HERE / "data.py.ran"
    for line in ("check --strict", "fmt --diff .", f"assemble {PROGRAM} -o k.bin"):
        ipu(line, status=None)
    assert result(ipu, "--no-hooks")["status"] == "unchecked"
    assert "seeded data" in ipu(f"run {PROGRAM} --no-hooks").stderr
    assert not mark.exists()
    assert ipu(f"run {PROGRAM}").stdout.endswith("passed\n")
    assert json.loads(ipu(f"profile {PROGRAM} --json").stdout)["status"] == "passed"
    assert "passed" in ipu(f"debug {PROGRAM}", typed="continue\ncontinue\n").stdout
    assert mark.exists() and not (folder / HERE / "__pycache__").exists()


def test_a_generator_gets_the_plan_and_the_reference_seed(kernel, folder):
    checks = """\
from ipu_harness.params import CasePlan
from ipu_isa.formats import FORMATS
def make(plan: CasePlan, rng):
    assert (plan.params, plan.derived, plan.shapes["x"]) == ({"s": 2.0, "n": 3}, {"m": 6}, (100,))
    assert type(plan.params["s"]) is float and plan.pins == {"y": 4}
    assert (plan.format, plan.format.qf_half, plan.format.mode) == ("e4", 0x148, "nx8")
    assert plan.format.qf.exp_format == 4 and FORMATS["s0e3w6"].row_bytes == 128
    assert plan.manifest.name == plan.manifest.directory.name == "copy"
    assert plan.manifest.tensors["x"].value_range[plan.format] == (0, 4)
    return {"x": rng.integers(1, 9, 100)}
"""
    add = {
        "[params]": 's = { type = "float", default = 2 }\nn = { type = "int", default = 3 }',
        "[derived]": 'm = "2 * n"',
        "[inputs.x]": "range = { nx8 = [0, 4] }",
        "[outputs.y]": "row = 4",
    }
    kernel('generator = "shared.py:make"', add, {"../shared.py": checks})
    ran = outcome(folder, 1)
    wanted = np.random.default_rng(zlib.crc32(b"copy/default/generator")).integers(1, 9, 100)
    assert (read_region(ran.machine, ran.job.case.unjudged[0]) == wanted).all()


@pytest.mark.parametrize(
    ("body", "line", "message"),
    [
        ("return 1 / 0", 7, "ZeroDivisionError"),
        ("return np.zeros(3).reshape(2)", 7, "cannot reshape"),
        ("raise SystemExit(0)", 7, "SystemExit"),
        ("return (", 7, "SyntaxError"),
        ("return x(plan)", 6, "not a mapping"),
        ("return {'xx': x(plan)}", 6, "no input of this case"),
        ("return {'x': x(plan)[1:]}", 6, "the shape [99], not [100]"),
        ("return {'x': x(plan) + np.inf}", 6, "not finite"),
        ("return {'x': x(plan) * 1j}", 6, "complex128"),
    ],
)
def test_a_failing_hook_is_an_error_at_its_own_line(ipu, kernel, body, line, message):
    kernel(files={"data.py": f"{DATA}def make(plan, rng):\n    {body}\n"})
    found = result(ipu)
    assert (found["status"], found["file"][-7:], found["line"]) == ("error", "data.py", line)
    assert message in found["message"] and "kernel.toml" in found["message"]


@pytest.mark.parametrize(
    ("hook", "message"),
    [
        ("data.py:mak", "did you mean `make`?"),
        ("../../data.py:make", "leads out of"),
        ("/data.py:make", "leads out of"),
    ],
)
def test_a_wrongly_named_hook_is_an_error_at_its_key(ipu, kernel, hook, message):
    kernel(f'generator = "{hook}"')
    found = result(ipu)
    assert found["status"] == "error" and found["file"].endswith("kernel.toml")
    assert message in found["message"]


@pytest.mark.parametrize(
    ("case", "add", "files", "remedy"),
    [
        (HOOKED.replace("data.py:make", "date.py:make"), {}, {}, "did you mean `data.py`?"),
        (HOOKED, {}, {"data.py": "import absent_module"}, "`absent_module`"),
        (HOOKED, {}, {"data.py": DATA + "from ipu_isa.formats import element_values"}, "LANES"),
        (
            HOOKED,
            {},
            {"data.py": DATA + "def y(p):\n import torch\nx, make = y, lambda *_: {}"},
            "pip",
        ),
        ("", {}, {"reference.py": "import torch\ndef reference(x): ..."}, "pip install"),
        ("", {}, {"reference.py": "from . import z\ndef reference(module, *i): ..."}, "captured"),
        ("", {"[golden]": 'op = "copy"'}, {}, "checkout"),
        (HOOKED, {"[inputs.x]": 'pack = "spiral"'}, {}, "ready-made rows"),
        (HOOKED, {"[outputs.y]": 'pack = "spiral"'}, {}, "define it there"),
        (HOOKED, {"[scratch.m]": 'shape = [1]\nbytes = "no.py:f"'}, {}, "ready-made rows"),
        (HOOKED, {"[kernel]": 'stages = "no.py:f"'}, {}, "restore the file"),
        (HOOKED, {"[kernel]": 'tables = "no.py:f"'}, {}, "restore the file"),
        (HOOKED, {"[abi]": 'secret = "CR9"'}, {}, "--cr 9=VALUE"),
    ],
)
def test_what_cannot_run_is_unchecked(ipu, kernel, monkeypatch, case, add, files, remedy):
    monkeypatch.setitem(sys.modules, "torch", None)
    kernel(case, add, files, "SET lr0 cr0;;\n" + COPY)
    found = result(ipu)
    assert found["status"] == "unchecked" and remedy in found["message"]
    assert json.loads(ipu(f"run {PROGRAM} --json").stdout)["status"] == "unchecked"
    ipu(f"assemble {PROGRAM} -o k.bin")


@pytest.mark.parametrize(
    "file",
    [
        "pack.py",
        "../pack.py",
        "../../../src/ipu-kernels/src/ipu_kernels/eltwise/pack.py",
        "../../../ipu_kernels/pack.py",
    ],
)
def test_a_layout_is_found_in_each_place(ipu, kernel, folder, file):
    pack = 'pack = "backwards"'
    add = {"[inputs.x]": pack, "[outputs.y]": pack, "[golden]": 'tolerance = { e4 = "NX8_STEP" }'}
    kernel(add=add, files={file: REVERSED})
    assert "2 passed" in ipu("test -j1 --check").stdout
    assert np.frombuffer(outcome(folder).machine.read(0, 12), "<f4").tolist() == [1, 0, 6]
    assert "ipu_kernels" not in sys.modules
    kernel(add={"[outputs.y]": pack}, files={file: REVERSED})
    assert "y[99], row 1 lane 0" in result(ipu)["message"]


@pytest.mark.parametrize(("size", "status"), [(512, "passed"), (128, "passed"), (200, "error")])
def test_bytes_fill_whole_rows(ipu, kernel, size, status):
    add = {"[scratch.m]": 'shape = [1]\nbytes = "data.py:on"', "[abi]": 'm = "CR5"'}
    data = f"{DATA}def on(plan):\n    return bytes([255]) * {size}"
    kernel(add=add, files={"data.py": data}, program="LD.MASK lr0 {{ cr.m }};;\n" + COPY)
    assert result(ipu)["status"] == status


def test_the_supplied_names_leave_the_users_packages_alone(ipu, kernel, folder, monkeypatch):
    ipu.write({
        "site/ipu_harness/__init__.py": "from ipu_emu.internals import Gone",
        "site/ipu_harness/packing.py": "MINE = 5",
        "site/ipu_harness/extra.py": "OTHER = 6",
    })  # fmt: skip
    monkeypatch.syspath_prepend(folder / "site")
    imports = (
        "from ipu_harness.packing import MINE, RowMajor\nfrom ipu_harness.extra import OTHER\n"
    )
    kernel(files={"data.py": imports + DATA})
    assert result(ipu)["status"] == "passed"
    with pytest.raises(ImportError, match=r"ipu_emu\.internals"):
        import ipu_harness  # noqa: F401


@pytest.mark.tools
@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ("return {'y': x.float().requires_grad_()}", "passed", ""),
        ("return {'y': x + 1}", "failed", "100 of 100 elements differ"),
        ("return {'y': x, 'z': x}", "error", "the outputs of this case are `y`"),
        ("return {'y': torch.nn.functional.softmax(x, 3)}", "error", "reference.py:4"),
    ],
)
def test_a_golden_gets_the_stored_inputs_as_tensors(ipu, kernel, body, status, message):
    golden = (
        "import torch\ndef reference(x, n):\n"
        f"    assert x.dtype == torch.float64 and n == 3 and len(x.unique()) < 80\n    {body}\n"
    )
    kernel("", {"[params]": 'n = { type = "int", default = 3 }'}, {"reference.py": golden})
    found = result(ipu, case="default@e4")
    assert found["status"] == status and message in found["message"]


def test_a_qf_binding_is_its_tensors_format(kernel, folder):
    add = {"[abi]": 'qf_x = "CR5"\nqf_y = "LR5"'}
    kernel(add=add, files={"kernelgen.toml": 'model = 1\n[format.x]\nformat = "s0e1w8"'})
    wide, narrow = cases_for(folder / PROGRAM)
    assert (wide.cr[5], narrow.cr[5], narrow.lr[5]) == (0, 0x0018, 0x0148)
    assert (wide.load[0].format.name, narrow.load[0].format.name) == ("fp32", "s0e1w8")


def test_a_case_of_ipu_toml_extends_the_kernels(ipu, kernel):
    add = {"[abi]": 'secret = "CR9"', "[inputs.x]": 'pack = "spiral"'}
    kernel("", add, program=COPY.replace("identity", "generic"))
    saved = f"""\
[[case]]
program = "{PROGRAM}"
name = "saved"
extends = "default@e4"
cr = {{ 9 = 1 }}
load = [{{ name = "x", file = "rows.npy" }}]
expect = [{{ name = "y", fill = 6 }}]
options = {{ generic = "relu6" }}
"""
    ipu.write({"ipu.toml": saved, "rows.npy": np.full((1, 128), 8.0)})
    assert "1 passed, 2 unchecked" in ipu("test -j2").stdout
    assert "format e4" in ipu(f"run {PROGRAM}").stdout
    ipu("check --strict")
    ipu.write({"ipu.toml": saved.rpartition("options")[0]})
    found = result(ipu, case="saved")
    assert found["status"] == "unchecked" and "option `generic`" in found["message"]
    for old, new, message in [("@e4", "@e5", "`default@e4`?"), ('"y"', '"yy"', "no array `yy`")]:
        ipu.write({"ipu.toml": saved.replace(old, new)})
        assert message in result(ipu, case="saved")["message"]
        assert message in ipu("check", status=1).stdout


def test_a_saved_case_replaces_the_kernels_of_its_name(ipu, kernel):
    kernel()
    ipu.write({"ipu.toml": f'[[case]]\nprogram = "{PROGRAM}"\nmax_cycles = 1'})
    for path in (".", PROGRAM):
        assert "1 passed, 1 failed" in ipu(f"test -j1 {path}", status=1).stdout


def test_check_warns_of_what_would_stop_a_run(ipu, kernel):
    kernel(HOOKED.replace("data.py:x", "dat.py:x"), {"[tables]": "z = {}"})
    report = ipu("check").stdout
    assert "`dat.py:x` is missing" in report and "`z` in `tables` is not a tensor" in report


def test_update_writes_a_golden_through_a_python_layout(ipu, kernel, folder):
    case = 'generator = "data.py:make"\nexpected = { y = "y.npy" }'
    kernel(case, {"[outputs.y]": 'pack = "backwards"'}, {"pack.py": REVERSED})
    assert "1 passed, 1 updated" in ipu("test --update").stdout
    assert np.load(folder / HERE / "y.npy")[:3].tolist() == [1, 0, 6]
