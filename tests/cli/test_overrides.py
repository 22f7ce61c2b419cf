"""Each flag and each launch attribute overrides its key of a case, as a run shows."""

import json

import numpy as np
import pytest

from ipu_cli.options import run
from ipu_debug.dap.launch import launch_from
from ipu_emu.cases import run_case
from ipu_lang.project import CASE_KEYS

APP = """\
from ipu_apps.base import IpuApp
class App(IpuApp):
    def setup(self, state):
        state.regfile.set_lr(5, self.n)
class Other(IpuApp):
    def setup(self, state):
        state.regfile.set_lr(5, 9 + hasattr(self, "n"))
"""
FILES = {
    "k.asm": "{# ipu:params\nn: int\n#}\nINC lr1 {{ n }};;\nHALT;;\n",
    "x.npy": np.linspace(-1, 1, 128, dtype=np.float32),
    "golden.py": "def y():\n    return [1.0]\n",
    "a.bin": b"\1",
    "b.bin": b"\2",
    "overridden_app.py": APP,
}
CASE = '[[case]]\nprogram = "k.asm"\ndefine = { n = 3 }\n'
ARRAY = 'load = [{ file = "x.npy", address = 0 }]'
BYTE = 'load = [{ file = "a.bin", address = 0 }]'
HARNESS = 'app = "overridden_app:App"\nargs = { n = 4 }'
ROWS = "expect = [{ fill = 0.5, shape = [128], row = 0 }]"
FUNCTION = 'expect = [{ function = "golden.py:y", row = 0 }]'
OTHER = [{"file": "b.bin", "address": 0}]

# Key: the case's setting, the flag, and the attribute's value.
OVERRIDES = {
    "isa": ('isa = "2026.10"', "--isa 2026.08", "2026.08"),
    "mode": ('mode = "nx8"', "--mode fp32", "fp32"),
    "options": ("options = { elu_alpha = 2.0 }", "--option elu_alpha=0.0", {"elu_alpha": 0.0}),
    "define": ("", "-D n=0", {"n": 0}),
    "format": (f'format = "e4"\n{ARRAY}', "--format e2", "e2"),
    "cr": ("cr = { 2 = 7 }", "--cr 2=0", {"2": 0}),
    "lr": ("lr = { 2 = 7 }", "--lr 2=0", {"2": 0}),
    "xmem_meta": ("xmem_meta = { 0 = 7 }", "--xmem-meta 0=0", {"0": 0}),
    "load": (BYTE, "--load b.bin@0", OTHER),
    "expect": (f"{BYTE}\n{BYTE.replace('load', 'expect')}", "--expect b.bin@0", OTHER),
    "app": (HARNESS, "--app overridden_app:Other", "overridden_app:Other"),
    "args": (HARNESS, "--arg n=0", {"n": 0}),
    "max_cycles": ("max_cycles = 100", "--max-cycles 1", 1),
    "check": ("check = true", "--no-check", False),
    "optimize": ("optimize = true", "--no-optimize", False),
    "params": ('params = { m = 7 }\ncr = { 2 = "m" }', "--param m=0", {"m": 0}),
    "tables": ("tables = { 0 = [0, 1] }", "--table 0=4,2", {"0": [4, 2]}),
    "rtol": (f"rtol = 1\n{ROWS}", "--rtol 0", 0),
    "atol": (f"atol = 1\n{ROWS}", "--atol 0", 0),
    "ulps": (f"ulps = 999\n{ROWS}", "--ulps 0", 0),
    "snr": (f"snr = -1\n{ROWS}", "--snr 30", 30),
    "scramble": ("scramble = true", "--no-scramble", False),
    "hooks": (FUNCTION, "--no-hooks", False),
}


def effects(job):
    outcome = run_case(job)
    machine = outcome.machine
    memories = [bytes(machine.view(name)[:128]) for name in ("xmem", "xmem_meta", "cr", "lr")
                if name in machine.revision.places]  # fmt: skip
    settings = (machine.revision.name, machine.mode.name, job.case.check, job.case.options)
    return outcome.status, outcome.cycles, memories, settings, machine.tables


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {toml(item)}" for key, item in value.items()) + "}"
    return f"[{', '.join(map(toml, value))}]" if isinstance(value, list) else json.dumps(value)


@pytest.mark.parametrize("key", [key for key in CASE_KEYS if key not in ("name", "program")])
def test_an_override_runs_like_a_case_with_that_value(ipu, folder, monkeypatch, key):
    setting, flag, value = OVERRIDES[key]
    jobs, build = [], run.RunOptions.build
    monkeypatch.setattr(run.RunOptions, "build", lambda s: jobs.append(build(s)) or jobs[-1])
    ipu.write(FILES)
    if key == "isa":
        ipu.write({"k.asm": "INC lr1 1;;\n"})
    lines = (CASE + setting).splitlines()
    if key == "isa":
        lines.remove("define = { n = 3 }")
    dropped = (f"{key} =", "args =") if key == "app" else f"{key} ="
    edited = [line for line in lines if not line.startswith(dropped)] + [f"{key} = {toml(value)}"]
    ipu.write({"ipu.toml": "\n".join(edited)})
    attributes = {"program": "k.asm", "cwd": str(folder)}
    wanted = effects(launch_from(attributes).debuggee)
    ipu.write({"ipu.toml": "\n".join(lines)})
    assert effects(launch_from(attributes).debuggee) != wanted
    assert effects(launch_from(attributes | {key: value}).debuggee) == wanted
    ipu(f"run k.asm {flag}", status=None)
    assert effects(jobs[0]) == wanted
