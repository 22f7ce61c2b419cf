"""The reference's own published tests of 2026.10 and its tables, which are read where they lie."""

import hashlib
import io
import json

import pytest

import ipu_lang
from ipu_emu.core.machine import Machine
from ipu_emu.trace import run_traced

PUBLISHED = 75


def sampled(every):
    return [pytest.param(i, marks=[pytest.mark.slow] * bool(i % every)) for i in range(PUBLISHED)]


@pytest.fixture
def case(shared, index):
    lines = (shared / "conformance/2026.10/published.jsonl").read_text().splitlines()
    assert len(lines) == PUBLISHED
    return json.loads(lines[index])


def machine_for(case, engine):
    words = list(ipu_lang.assemble(case["source"], "2026.10").words)
    for bundle, high, low, value in case.get("patch", ()):
        words[bundle] = words[bundle] & ~((2 << high) - (1 << low)) | value << low
    program = ipu_lang.Program.from_words(words, "2026.10")
    if "binary_sha256" in case:
        assert hashlib.sha256(program.binary).hexdigest() == case["binary_sha256"], case["name"]
    machine = Machine(program.revision, case["mode"], engine, **case.get("options", {}))
    machine.load(program)
    if "tables" in case:
        machine.bind_tables({int(number): extent for number, extent in case["tables"].items()})
    for index, value in case["cr"].items():
        machine.set_cr(int(index), value)
    for index, value in case.get("lr", {}).items():
        machine.set_lr(int(index), value)
    for name, data in case.get("registers", {}).items():
        machine.view(name)[:] = bytes.fromhex(data)
    for row in case["xmem"]:
        machine.write(row["row"] * 128 * machine.mode.element.size, bytes.fromhex(row["hex"]))
        if "meta" in row:
            machine.view("xmem_meta").cast("H")[row["row"]] = row["meta"]
    return machine


def check_state(case, engine):
    expect, machine = case["expect"], machine_for(case, engine)
    stop = machine.run(case["max_cycles"])
    fault = machine.limit_fault(case["max_cycles"]) if stop.reason == "limit" else stop.fault
    assert machine.cycles == case["cycles"], case["name"]
    assert (fault and {"kind": fault.kind, "pc": fault.pc, "id": fault.number}) == case.get("fault")
    assert machine.flags == set(expect.get("flags", ()))
    for index, value in expect.get("lr", {}).items():
        assert machine.lr[int(index)] == value, (case["name"], index)
    for part in expect.get("registers", ()):
        then = machine
        if "after" in part:
            then = machine_for(case, engine)
            then.run(part["after"])
        data = then.view(part["name"])[part["offset"] :][: len(part["hex"]) // 2]
        assert data.hex() == part["hex"], (case["name"], part["name"])
    for part in expect.get("xmem", ()):
        assert machine.read(part["address"], len(part["hex"]) // 2).hex() == part["hex"]
    for row in expect.get("xmem_meta", ()):
        assert machine.view("xmem_meta").cast("H")[row["row"]] == row["value"]


def check_trace(case, engine):
    run_traced(file := io.BytesIO(), machine_for(case, engine), case["max_cycles"])
    header, *records = map(json.loads, file.getvalue().splitlines())
    assert (header["format"], header["program_digest"]) == (case["mode"], case["binary_sha256"])
    assert records == case["expect"]["trace"], case["name"]


def check(case, engine):
    check_state(case, engine)
    if "trace" in case["expect"]:
        check_trace(case, engine)


@pytest.mark.parametrize("index", range(PUBLISHED))
def test_the_interpreter_gives_the_published_result(case):
    check(case, "interpreter")


@pytest.mark.parametrize("index", sampled(every=8))
def test_the_native_engine_gives_the_published_result(case):
    check(case, "native")


@pytest.mark.parametrize("engine", ["interpreter", "native"])
def test_tables_give_the_published_results(shared, engine):
    lines = (shared / "conformance/2026.11/published.jsonl").read_text().splitlines()
    assert len(lines) == 16
    for line in lines:
        check_state(json.loads(line), engine)
