"""Damaged files, taken through whole commands: any exception fails the test."""

import io
import random
import re

import numpy as np
import pytest

import ipu_lang
from ipu_lang.isa import REVISIONS
from tests.cli.kernels import COPY, DOUBLE, PROJECT, VIA_SCRATCH, X

SEEDS = [range(60), pytest.param(range(60, 600), marks=pytest.mark.slow)]
pytestmark = pytest.mark.parametrize("seeds", SEEDS, ids=["sample", "rest"])

IPU_TOML = """\
isa = "2026.08"
include = ["lib"]
define = { rows = 2 }
lint = { ignore = ["missing-halt"] }
[[case]]
name = "plain"
program = "double.asm"
mode = "fp32"
options = { elu_alpha = 0.5 }
cr = { 2 = 64 }
lr = { 5 = -1 }
max_cycles = 50
check = true
load = [{ name = "x", file = "x.npy", address = 0, dtype = "float32", shape = [2, 128] }]
expect = [{ file = "y.npy", address = 0x8000, rtol = 1e-6, atol = 0 }]
[[case]]
name = "rows"
isa = "2026.10"
program = "halt.asm"
format = "e4"
xmem_meta = { 9 = 0x17F }
load = [{ file = "x.npy", address = 128 }, { file = "raw.bin", address = 512, format = "e2" }]
expect = [{ file = "x.npy", address = 128, ulps = 1 }]
"""
KERNEL_TOML = """\
[kernel]
formats = ["fp32", "e4"]
asm = "copy.asm"
[params]
n = { type = "int", default = 100, min = 1, max = 500, multiple_of = 4 }
s = { type = "float", default = 2 }
more = { type = "bool", default = true }
fn = { type = "str", default = "relu", choices = ["relu"] }
[derived]
formats = "halves(ds(128), case_qf)"
end = "base(y) + ceil(n / 128)"
[inputs.x]
shape = ["n"]
range = [-2, 2]
row = 3
[inputs.w]
shape = [2, 2, 4]
when = "more"
pack = "channel_major"
after = "y"
[outputs.y]
shape = ["n"]
[scratch.t]
shape = [1]
fill = "s / 8"
[abi]
x = "CR2"
y = { register = "CR3", offset = 0 }
formats = "CR4"
t = "CR5"
s = "CR6"
end = "LR2"
[golden]
tolerance = { fp32 = { tier = "FP32_ORDER", atol = 0.5 }, nx8 = "NX8_STEP" }
[cases.default]
s = [1, 0.5]
formats = ["e4"]
[cases.mine]
inputs = { x = "x.npy" }
expected = { y = "y.npy" }
"""
VALUES = (
    *("0", "1", "-1", "3", "129", "0x7FFFFFFF", "1099511627776", "9" * 400, "0.1", "1e308"),
    *("nan", "-inf", "true", "2026-01-01", "[]", "[0]", "[[1]]", "[1, 2, 3]", "[-1e308, 1e308]"),
    *("{}", "{ a = 1 }", '""', '"."', '"x"', '"y"', '"n"', '"1 / 0"', '"2 ** 9999"', '"\\u0000"'),
    *('"fp8"', '"int8"', '"fp32"', '"dynamic"', '"s0e3w6"', '"nx8"', '"2026.03"', '"CR0"'),
    *(
        '"x.npy"',
        '"raw.bin"',
        '"a.py:f"',
        '"chunk_interleaved"',
        '"base(x)"',
        '"' + "x" * 300 + '"',
    ),
)
VALUE = re.compile(r'"[^"\n]*"|(?<== )(?:\[[^][\n]*\]|\{[^{}\n]*\})|(?<=[ [])-?\d[\w.-]*|true')
KEY = re.compile(r"\w+(?= =)")


def damaged_toml(text, rng):
    for _ in range(rng.choice([1, 1, 2])):
        pattern, choices = rng.choice(
            [(VALUE, VALUES)] * 6 + [(KEY, KEY.findall(text)), (re.compile(".+\n"), [""])]
        )
        found = rng.choice(list(pattern.finditer(text)))
        text = text[: found.start()] + rng.choice(choices) + text[found.end() :]
    return text


def damaged_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.randrange(4)):
        data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
    return bytes(data[: rng.randrange(len(data))] if rng.random() < 0.2 else data)


def statuses(ipu, seeds, damage):
    """`damage` gives files and a command line. Some must get through, or this shows little."""
    seen = set()
    for seed in seeds:
        files, line = damage(random.Random(seed))
        ipu.write(files)
        print(seed, line, files)
        result = ipu(line, status=None)
        assert result.output
        seen.add(result.exit_code)
    return seen


def test_a_damaged_ipu_toml_never_crashes(ipu, seeds):
    ipu.write(PROJECT | {"halt.asm": "HALT;;", "raw.bin": X.tobytes(), "ipu.toml": IPU_TOML})
    assert "2 passed" in ipu("test -j1").stdout

    def damage(rng):
        line = rng.choice(["test -j1", "test -j1 --json", "profile double.asm", "run halt.asm"])
        return {"ipu.toml": damaged_toml(IPU_TOML, rng)}, line

    assert {0, 1} <= statuses(ipu, seeds, damage) <= {0, 1, 2}


def test_a_damaged_kernel_toml_never_crashes(ipu, seeds):
    path = "kernels/eltwise/copy/kernel.toml"
    ipu.write(VIA_SCRATCH | {path: KERNEL_TOML})
    assert "2 passed, 2 unchecked" in ipu("test -j1").stdout

    def damage(rng):
        line = rng.choice(["test -j1 -k mine", "run kernels/eltwise/copy/copy.asm"])
        return {path: damaged_toml(KERNEL_TOML, rng)}, line

    assert {0, 1} <= statuses(ipu, seeds, damage) <= {0, 1, 2}


def test_damaged_machine_code_never_crashes(ipu, seeds):
    copy = re.sub(r"\{\{.*?\}\}", "cr15", COPY)
    sources = DOUBLE, copy, "top: incr lr1 1; str_acc_reg lr1 cr2; blt lr1 lr2 top;; bkpt;;"
    programs = [ipu_lang.assemble(source) for source in sources]
    assert {program.isa for program in programs} == set(REVISIONS)

    def damage(rng):
        program = rng.choice(programs)
        name, data = rng.choice([("k.bin", program.binary), ("k.mem", program.mem.encode())])
        command = rng.choice(["disassemble", "run --max-cycles 30", "profile --max-cycles 30"])
        isa = rng.choice(["", f"--isa {program.isa}", f"--isa {rng.choice(list(REVISIONS))}"])
        return {name: damaged_bytes(data, rng)}, f"{command} {name} {isa}"

    assert statuses(ipu, seeds, damage) == {0, 1}


def test_a_damaged_array_file_never_crashes(ipu, seeds):
    ipu.write(PROJECT)
    np.save(file := io.BytesIO(), X)
    header, values = file.getvalue()[:128], X.tobytes()

    def damage(rng):
        return {"x.npy": damaged_bytes(header, rng) + values}, "run double.asm"

    assert statuses(ipu, seeds, damage) == {0, 1}
