import hashlib
import io
import json

import pytest

import ipu_lang
from ipu_emu.trace import run_traced
from tests.conformance.cases import cases, name_of
from tests.conformance.test_execute import machine_for
from tests.conformance.test_published import machine_for as published_machine_for

TRACED = [case for case in cases("2026.10", "execute") if "trace" in case]


def assert_trace(machine, max_cycles, records):
    run_traced(file := io.BytesIO(), machine, max_cycles)
    # As text, since the order of the keys counts too.
    lines = [json.dumps(record, separators=(",", ":")) for record in records]
    assert file.getvalue().decode().splitlines()[1:] == lines


@pytest.mark.parametrize("case", TRACED, ids=name_of)
def test_conformance_traces(case):
    assert_trace(machine_for(case, "interpreter"), case["max_cycles"], case["trace"])


def test_published_traces(shared):
    lines = (shared / "conformance/2026.10/published.jsonl").read_text().splitlines()
    traced = [case for case in map(json.loads, lines) if "trace" in case["expect"]]
    assert traced
    for case in traced:
        machine = published_machine_for(case, "auto")
        assert_trace(machine, case["max_cycles"], case["expect"]["trace"])


def records_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_the_command_writes_a_header_and_a_record_for_each_cycle(ipu, folder):
    source = "INC lr3 5; BREAK;;\nHALT;;\n"
    ipu.write({"k.asm": source})
    ipu("run k.asm --mode fp32 --trace k.jsonl")
    header, first, last = records_of(folder / "k.jsonl")
    digest = hashlib.sha256(ipu_lang.assemble(source, "2026.10").binary).hexdigest()
    assert list(header) == [
        *("schema_version", "isa_digest", "format", "program_digest", "emulator_version")
    ]
    assert (header["format"], header["program_digest"]) == ("fp32", digest)
    assert [slot["mnemonic"] for slot in first["slots"]] == ["INC"]
    assert first["reg_writes"] == [{"register": "lr", "index": 3, "value": 5}]
    assert (last["outcome"], last["pc_after"]) == ("halt", 1024)


def test_the_cycle_limit_is_the_last_record(ipu, folder):
    ipu.write({"k.asm": "1: B 1b;;\nHALT;;\n"})
    ipu("run k.asm --max-cycles 3 --trace k.jsonl", status=1)
    last = records_of(folder / "k.jsonl")[-1]
    assert (last["cycle"], last["fault"]) == (3, {"id": "F-9", "pc": 0})


def test_a_fault_without_a_number_adds_no_record(ipu, folder):
    ipu.write({"k.asm": "INC lr0 1;;\nAGG.SUM lr0 cr2.L;;\nHALT;;\n"})
    assert "not a legal DS" in ipu("run k.asm --trace k.jsonl", status=1).stderr
    assert [record["outcome"] for record in records_of(folder / "k.jsonl")[1:]] == ["retired"]


def test_an_older_revision_has_no_trace(ipu, folder):
    ipu.write({"k.asm": "BKPT;;\n"})
    assert "defines no commit trace" in ipu("run k.asm --trace k.jsonl", status=2).stderr
    assert not (folder / "k.jsonl").exists()
