"""Each conformance program that halts gives the same memory and registers once it is optimized."""

from base64 import b64decode

import pytest

import ipu_lang
from ipu_lang.optimizer.api import optimize
from ipu_lang.optimizer.options import Options
from tests.conformance.cases import all_cases, name_of
from tests.conformance.test_execute import machine_for, sampled

HALTING = [case for case in all_cases("execute") if "fault" not in case]


@pytest.mark.parametrize("case", sampled(HALTING, every=16), ids=name_of)
def test_the_result_is_the_same(case):
    source = ipu_lang.Program.from_binary(b64decode(case["binary"]), case["isa"])
    registers = [register for register in source.revision.registers if not register.memory]
    # Half of the programs keep every register, as most leave their result in one.
    keep = tuple(register.name for register in registers) if len(case["name"]) % 2 else ()
    result = optimize(source, Options(keep, may_alias=True))
    assert not any("internal error" in warning.problem for warning in result.warnings)
    before, after = machine_for(case, "interpreter"), machine_for(case, "interpreter")
    after.load(result.program)
    for machine in (before, after):
        machine.records_pages = True
        assert machine.run(case["max_cycles"]).reason == "halted"
    assert after.cycles <= before.cycles
    assert after.flags == before.flags
    for name in ("r_mask", *keep):
        assert after.view(name) == before.view(name), name
    written = before.take_written_pages()
    assert after.take_written_pages() == written
    for name, pages in written.items():
        for page in (slice(page << 12, page + 1 << 12) for page in pages):
            assert after.view(name)[page] == before.view(name)[page]
