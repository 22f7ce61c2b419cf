"""The profile's advice, and the profile of an optimized program."""

import pytest

from tests.conftest import ROOT

BODY = """\
    LD.MULT.CYCLIC lr1 cr0 lr0;;
    MULT.RC.VS lr0 0 lr0 cr15.L cr15.H;;
    ACC.ADD.FIRST;;
    ACTIVATE.QUANTIZE identity cr15.L cr15.H cr3 lr1;;
    INC lr1 1;;
"""
END = "    BLT.S lr1 cr2 top;;\n    HALT;;\n"
LOOPED = "top:\n{% for c in range(2) %}\n" + BODY + "{% endfor %}\n" + END
FLAT = "top:\n\n" + BODY * 2 + END
SET_UP = "--mode fp32 --cr 2=100 --cr 3=200"


def test_a_for_loop_gets_the_advice_of_its_expansion(ipu, profile):
    ipu.write({"looped.asm": LOOPED, "flat.asm": FLAT})
    looped, flat = (profile(f"{name}.asm {SET_UP}") for name in ("looped", "flat"))
    saving = looped["cycles"] - profile(f"looped.asm -O {SET_UP}")["cycles"]
    for found in (looped, flat):
        whole, loop = found["advice"]
        assert (whole["line"], whole["saving"], loop["line"]) == (None, saving, 3)
        assert loop["saving"] == pytest.approx(saving, abs=10)
        assert "`top` takes 11 bundles a pass" in loop["message"]
        assert found["no_advice"] is None
    # The `;;` of line 7 cannot go, as its second copy comes before the branch that reads lr1.
    assert (looped["merges"], flat["merges"]) == ([1, 2, 6, 7], [1, 2, 4, 6, 7])
    table = " ".join(ipu(f"profile looped.asm {SET_UP}").stdout.split())
    assert "looped.asm:4 merging this bundle with the next saves 100 cycles" in table


def test_an_outer_loop_gets_no_estimate(ipu, profile):
    ipu.write({"product.asm": (ROOT / "examples/kernels/matmul_nx8.asm").read_text("utf-8")})
    found = profile("product.asm --mode fp32 --cr 5=4 --cr 6=0x7f0000 --cr 4=200")
    assert all(advice["saving"] < 10 for advice in found["advice"])


def test_an_optimized_profile_speaks_of_the_lines_as_written(ipu, profile):
    ipu.write({"k.asm": "SET lr1 cr0;;\ntop:\n" + BODY + END})
    found = profile(f"k.asm -O {SET_UP}")
    [loop] = found["loops"]
    assert (found["optimized"], loop["name"], loop["line"]) == (True, "top", 3)
    hottest = max(found["lines"], key=lambda line: line["cycles"])
    assert (hottest["line"], hottest["cycles"]) == (4, 100)
    assert (found["advice"], found["merges"], found["never_run"]) == ([], [], [])
    assert "is optimized" in found["no_advice"]


def test_an_optimized_loop_says_what_holds_it_above_its_bound(ipu, profile):
    ipu.write({"k.asm": "top:\n" + BODY.replace("cr3 lr1", "cr0 lr2") + END})
    [advice] = profile(f"k.asm -O {SET_UP}")["advice"]
    assert "held by the store at line 5" in advice["message"]


def test_it_says_so_when_it_has_no_advice(ipu, profile):
    ipu.write({"a.asm": "top: INC lr1 1; BLT lr1 cr2 top;;\nBKPT;;\n"})
    reason = profile("a.asm --cr 2=9")["no_advice"]
    assert reason == "the optimizer finds nothing that shortens this run"
    assert reason in ipu("profile a.asm --cr 2=9 --html page.html").stdout
    assert reason in (ipu.folder / "page.html").read_text("utf-8")


def test_it_says_why_the_optimizer_leaves_a_program_alone(ipu, profile):
    ipu.write({"a.asm": "INC lr1 1;;\nBR lr2;;\nBKPT;;\n"})
    [advice] = profile("a.asm --lr 2=2")["advice"]
    assert (advice["line"], "is not optimized" in advice["message"]) == (2, True)


def test_a_harness_is_not_run_again_for_advice(ipu, profile):
    harness = (
        "from ipu_apps.base import IpuApp\n"
        "class App(IpuApp):\n    def setup(self, state):\n        print('setting up')\n"
    )
    ipu.write({"a.asm": "INC lr1 1;;\nINC lr2 1;;\nBKPT;;\n", "app.py": harness})
    output = ipu("profile a.asm --app app:App").stdout
    assert output.count("setting up") == 1
    assert "-O packs its 3 bundles into 1" in output
