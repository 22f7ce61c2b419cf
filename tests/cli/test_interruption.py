"""A trace survives a signal, and stays within its limit."""

import json
import signal
import subprocess
import time

import pytest

ENDLESS = {"k.asm": "1: INC lr0 1; B 1b;;\nHALT;;\n"}
SCRIPT = """\
import numpy as np
import ipu_graph as ig
import os, signal, sys, time
x = ig.tile_put_sharded(np.ones((2, 128), np.float32), (0, 1))
ig.tile_map(ig.lax.add_p, x, x).array
os.kill(os.getpid(), int(sys.argv[1]))
time.sleep(60)
"""
each_signal = pytest.mark.parametrize(
    ("number", "status"),
    [(signal.SIGINT, 130), (signal.SIGTERM, -signal.SIGTERM), (signal.SIGHUP, -signal.SIGHUP)]
    if hasattr(signal, "SIGHUP")
    else [],  # Windows cannot send them
)


def default_signals():
    """A background job ignores some."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


@each_signal
def test_a_signal_keeps_the_trace_and_the_report(ipu, folder, number, status):
    ipu.write(ENDLESS)
    options = {"stdout": subprocess.PIPE, "text": True, "preexec_fn": default_signals}
    with ipu.start("run k.asm --trace t.jsonl", **options) as process:
        while process.poll() is None and not any(p.stat().st_size for p in folder.glob(".t.*")):
            time.sleep(0.02)
        process.send_signal(number)
        report = process.communicate(timeout=60)[0]
    assert process.returncode == status
    _, *records = map(json.loads, (folder / "t.jsonl").read_text().splitlines())
    assert [record["cycle"] for record in records] == list(range(len(records)))
    assert ["cycles", str(len(records))] in map(str.split, report.replace(",", "").splitlines())
    assert sorted(path.name for path in folder.iterdir()) == ["k.asm", "t.jsonl"]


@each_signal
def test_a_signal_keeps_the_trace_of_a_script(ipu, folder, number, status):
    ipu.write({"s.py": SCRIPT})
    result = ipu.process(f"run --trace t.json s.py {number:d}", status, preexec_fn=default_signals)
    assert "cycles in all" in result.stdout
    assert json.loads((folder / "t.json").read_text())["traceEvents"]


def test_the_run_goes_on_after_the_limit(ipu, folder):
    ipu.write(ENDLESS)
    result = ipu("run k.asm --trace t.jsonl --trace-limit 1 --max-cycles 9000 --json", status=1)
    assert result.stderr.count("--trace-limit") == 1
    assert json.loads(result.stdout)["cycles"] == 9000
    trace = (folder / "t.jsonl").read_bytes()
    assert 999_000 < len(trace) <= 10**6
    assert json.loads(trace.splitlines()[-1])["outcome"] == "retired"


def test_the_trace_of_a_script_has_a_limit(ipu, folder, monkeypatch):
    monkeypatch.setattr("ipu_cli.options.tracing._MEGABYTE", 500)
    ipu.write({"s.py": SCRIPT.partition("os.kill")[0]})
    assert "--trace-limit" in ipu("run --trace t.json --trace-limit 1 s.py").stderr
    trace = (folder / "t.json").read_bytes()
    assert len(trace) <= 500
    assert json.loads(trace)["traceEvents"]
