"""Breakpoints in a stage of a library kernel that is not loaded yet."""

import shutil

import pytest

from tests.conftest import ROOT

KERNEL = "library/kernels/reduce/sum_of_squares"


@pytest.fixture(autouse=True)
def library(folder):
    shutil.copytree(ROOT / "examples/library", folder / "library")
    stage = folder / KERNEL / "sum.asm"
    stage.write_text(stage.read_text().replace("next", "add_row"))


@pytest.mark.parametrize("place", ["sum.asm:7", "add_row"])
def test_a_breakpoint_waits_for_its_stage(debug, place):
    session = debug(f"{KERNEL}/square.asm", f"break {place} if lr1 == 2", "c", "c", "p lr1")
    assert session.replies[0] == f"Breakpoint 1 at {place} (not loaded), if lr1 == 2"
    assert "At sum.asm:7" in session.replies[2]
    assert session.last == "lr1 = 2"


def test_a_name_that_no_stage_has_is_refused(debug):
    session = debug(f"{KERNEL}/square.asm", "break add_rows", "break sun.asm:7")
    assert session.replies == [
        "There is no label or macro `add_rows`",
        "There is no file `sun.asm`; did you mean `sum.asm`?",
    ]
