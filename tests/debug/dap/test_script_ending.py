"""A debugged Python program ends as under `python`."""

import os

import pytest

from tests.debug.dap.client import Adapter
from tests.endings import ENDINGS, effects, under_python, write_program

pytestmark = pytest.mark.slow

STOPS = "import ipu_emu, ipu_lang\nipu_emu.run(ipu_lang.assemble('BREAK;; BKPT;;'))"


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("target", [{"script": "main.py"}, {"module": "main"}])
def test_a_program_ends_as_under_python(dap, tmp_path, target, ending):
    write_program(tmp_path, ending)
    status = dap.launch(cwd=str(tmp_path), **target)["exitCode"]
    assert (status, effects(tmp_path, dap.output())) == under_python(tmp_path, "main.py")


def test_pytest_ends_as_under_python(dap, tmp_path):
    write_program(tmp_path, "def test_it(): pass", "test_it.py")
    argv = ["test_it.py", "-qs", "-p", "no:cacheprovider"]
    status = dap.launch(cwd=str(tmp_path), module="pytest", argv=argv)["exitCode"]
    files = effects(tmp_path, "")[1]
    expected_status, (_, expected) = under_python(tmp_path, "-m", "pytest", *argv)
    assert (status, files) == (expected_status, expected)


def test_restart_and_disconnect_end_the_program(tmp_path):
    write_program(tmp_path, STOPS)
    _, (_, files) = under_python(tmp_path, "main.py")
    with Adapter() as dap:
        for _ in range(2):
            assert dap.launch(cwd=str(tmp_path), script="main.py")["event"] == "stopped"
        assert "@ second" in dap.output()
        dap.ask("disconnect")
    assert effects(tmp_path, "")[1] == files


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_process_is_joined(dap, saved):
    text = """\
import multiprocessing, time
def work():
    time.sleep(0.1)
    print("child")
multiprocessing.get_context("fork").Process(target=work).start()
"""
    assert dap.launch(script=saved(text, "main.py"))["exitCode"] == 0
    assert "child\n" in dap.output()
