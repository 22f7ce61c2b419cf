from base64 import b64decode

import numpy as np
import pytest

import ipu_lang
from ipu_emu.core.machine import Machine
from tests.conformance.cases import FOLDER, all_cases, name_of


def machine_for(case, engine):
    program = ipu_lang.Program.from_binary(b64decode(case["binary"]), case["isa"])
    machine = Machine(program.revision, case["mode"], engine, **case.get("options", {}))
    machine.load(program)
    machine.write(0, (FOLDER / case["isa"] / case["image"]).read_bytes())
    if "image_meta" in case:
        meta = (FOLDER / case["isa"] / case["image_meta"]).read_bytes()
        machine.view("xmem_meta")[: len(meta)] = meta
    for index, value in case["cr"].items():
        machine.set_cr(int(index), value)
    return machine


def assert_same(actual, expected, nans_match, what):
    if nans_match and len(expected) % 4 == 0:
        floats = [np.frombuffer(data, np.float32) for data in (actual, expected)]
        both = np.isnan(floats[0]) & np.isnan(floats[1])
        actual, expected = (lanes[~both].tobytes() for lanes in floats)
    assert bytes(actual) == bytes(expected), what


def check_case(case, engine):
    machine = machine_for(case, engine)
    # All of a large XMEM would take long to compare; the record of pages shows what else changed.
    machine.records_pages = len(machine.xmem) > 1 << 23
    memory = bytearray(machine.xmem[: 1 << 23])
    meta = np.array(machine.view("xmem_meta").cast("H")) if "xmem_meta" in case else None

    stop = machine.run(case["max_cycles"])

    fault = machine.limit_fault(case["max_cycles"]) if stop.reason == "limit" else stop.fault
    assert machine.cycles == case["cycles"]
    if "fault" in case:
        assert fault is not None
        assert {"kind": fault.kind, "pc": fault.pc, "id": fault.number} == {"id": None} | case[
            "fault"
        ]
        return
    assert fault is None
    nan = case.get("nan", False)
    for name, expected in case["registers"].items():
        if name == "lr":
            assert list(machine.lr) == expected
        else:
            assert_same(machine.view(name), b64decode(expected), nan, name)
    far_pages = set()
    for run in case["xmem"]:
        address, data = run["address"], b64decode(run["data"])
        if address < len(memory):
            memory[address : address + len(data)] = data
        else:
            assert machine.read(address, len(data)) == data
            far_pages.add(address >> 12)
    if machine.xmem[: len(memory)].tobytes() != memory:
        assert_same(machine.xmem[: len(memory)], memory, nan, "xmem")
    assert {p for p in machine.take_written_pages()["xmem"] if p << 12 >= len(memory)} <= far_pages
    if meta is not None:
        for row in case["xmem_meta"]:
            meta[row["row"]] = row["value"]
        assert machine.view("xmem_meta") == meta.tobytes()
        assert sorted(machine.flags) == case["flags"]
    counters = dict(machine.counters, total_cycles=machine.cycles)
    assert {name: counters[name] for name in case.get("stats", {})} == case.get("stats", {})


@pytest.mark.parametrize("case", all_cases("execute"), ids=name_of)
def test_the_interpreter_gives_the_expected_state(case):
    if "patch" not in case:
        assert ipu_lang.assemble(case["source"], case["isa"]).binary == b64decode(case["binary"])
    check_case(case, "interpreter")


def sampled(cases, every):
    slow = [pytest.mark.slow]
    return [pytest.param(case, marks=slow if i % every else []) for i, case in enumerate(cases)]


@pytest.mark.parametrize("case", sampled(all_cases("execute"), every=16), ids=name_of)
def test_the_native_engine_gives_the_expected_state(case):
    check_case(case, "native")
