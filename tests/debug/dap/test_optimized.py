"""Debugging the optimizer's program in terms of the source."""

import re
from contextlib import suppress
from dataclasses import replace

import pytest

from ipu_debug.breakpoints.model import Breakpoints
from ipu_debug.core.debugger import Debugger
from ipu_debug.core.events import finish
from ipu_debug.errors import OptimizedOutError
from ipu_debug.run import Run
from ipu_debug.values.expressions import value_of
from ipu_debug.values.names import NameResolver
from ipu_emu.cases import build, prepare
from ipu_lang.project import case_from_mapping, cases_for
from tests.conftest import ROOT
from tests.debug.dap.client import Refused

PLAIN = """\
{% set zero, row, out, host = "lr0", "lr1", "lr2", "lr9" %}
    SET {{ row }} cr0;;
    SET {{ out }} cr1;;
    SET {{ zero }} cr0;;
next:
    LDR_CYCLIC_MULT_REG {{ row }} cr0 {{ zero }};;
    MULT.RC.VE {{ zero }} cr1 0 {{ zero }} cr15;;
    ACC.ADD.FIRST;;
    STR_ACC_REG {{ out }} cr3;;
    INC {{ row }} 1;;
    INC {{ out }} 2;;
    BLT {{ row }} cr2 next;;
    BKPT;;
"""
LOAD, STORE = 6, 9


@pytest.fixture
def launch(dap, saved):
    def launch(*breakpoints, **attributes):
        dap.break_at(program := saved(PLAIN), *breakpoints)
        settings = {"mode": "fp32", "cr": {"2": 5, "3": 64}, "lr": {"9": 42}, "optimize": True}
        return dap.launch(program=program, **settings, **attributes)

    return launch


def test_a_line_is_hit_once_in_each_pass_with_that_pass_s_values(dap, launch):
    launch({"line": LOAD, "logMessage": "load {row}"}, {"line": STORE, "logMessage": "store {out}"})
    assert re.findall(r"load (.*)", dap.output()) == ["0", "1", "2", "3", "4"]
    assert re.findall(r"store (.*)", dap.output()) == ["1", "3", "5", "7", "9"]


def test_an_alias_that_no_register_holds_is_optimized_out(dap, launch):
    launch({"line": STORE, "condition": "out == 5"})
    assert (dap.line(), dap.number("out"), dap.number("host")) == (STORE, 5, 42)
    assert dap.evaluate("row") == dap.view("Aliases")["row"] == "<optimized out>"
    assert not any("row" in title for title in dap.view("LR registers"))
    with pytest.raises(Refused, match="`row` is optimized out"):
        dap.evaluate("row = 1", context="repl")


def test_each_instruction_of_a_bundle_names_its_line_and_pass(dap, launch):
    launch({"line": STORE, "hitCondition": "2"})
    assert dap.frames()[0]["name"] == "kernel.asm (pass n-1)"
    bundle = dap.view("Current bundle")
    assert bundle["load"].endswith(f"(line {LOAD}, pass n)")
    assert bundle["acc_store"].endswith(f"(line {STORE}, pass n-1)")


def test_steps_land_on_the_authors_instructions(dap, launch):
    stop, names = launch(stopOnEntry=True), []
    while stop["event"] == "stopped":
        names.append(dap.frames()[0]["name"])
        stop = dap.move("next")
    assert len(names) > 5
    assert not any("added" in name for name in names[1:])


@pytest.mark.slow
@pytest.mark.parametrize(
    "path", sorted((ROOT / "examples/kernels").glob("*.asm")), ids=lambda p: p.stem
)
def test_an_alias_has_its_unoptimized_value_or_none(path):

    def trace(optimize):
        """For each vector instruction, the aliases before and after each of its bundles."""
        case = case_from_mapping({"optimize": optimize}, path.parent, cases_for(path)[0])
        case = replace(case, load=(), expect=())  # no scalar depends on the data
        debugger = Debugger(Run(prepare(build(case), "interpreter")), Breakpoints(()), print)
        source_map, machine, seen = debugger.source_map, debugger.machine, {}
        aliases = [n for n, p in source_map.names.registers.items() if p.register.name == "lr"]

        def values(site):
            names, found = NameResolver(debugger.run, source_map, site), {}
            for alias in aliases:
                with suppress(OptimizedOutError):
                    found[alias] = value_of(names.lookup(alias))
            return found

        while not machine.halted and machine.cycles < 600:
            sites = [s for s in source_map.sites(machine.pc) if not s.is_added]
            sites = [s for s in sites if s.entry.slot.kind not in ("lr", "cond")]
            before = [values(site) for site in sites]
            finish(debugger.advance(machine.cycles + 1))
            for site, old in zip(sites, before, strict=True):
                seen.setdefault(site.entry.statement.start, []).append((old, values(site)))
        return seen

    plain, compared = trace(optimize=False), 0
    for statement, passes in trace(optimize=True).items():
        for (shown, _), (old, new) in zip(passes, plain.get(statement, ()), strict=False):
            assert all(value in (old[name], new[name]) for name, value in shown.items())
            compared += len(shown)
    assert compared
