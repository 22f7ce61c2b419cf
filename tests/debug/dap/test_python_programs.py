"""The environment and the arguments of a Python debuggee, and the tests that it runs."""

import pytest

from tests.debug.dap.client import Refused
from tests.debug.dap.kernels import X, line, write


def test_pythonpath_applies_to_its_own_launch(dap, tmp_path):
    write(tmp_path, {"lib/sizes.py": "ROWS = 4", "main.py": "import sizes; print(sizes.ROWS)"})
    launch = {"script": "main.py", "cwd": str(tmp_path)}
    assert dap.launch(**launch, env={"PYTHONPATH": "lib"})["exitCode"] == 0
    assert dap.output() == "4\n"
    assert dap.launch(**launch)["exitCode"] == 1


def test_a_list_of_args_is_the_command_line(dap, saved, program):
    script = saved("import sys; print(sys.argv[1:])", "main.py")
    dap.launch(script=script, args=["--rows", 4])
    assert dap.output() == "['--rows', '4']\n"
    with pytest.raises(Refused, match="only one of `argv` and a list of `args`"):
        dap.start(script=script, args=["a"], argv=["b"])
    with pytest.raises(Refused, match="like `argv`, is the command line"):
        dap.start(program=program, args=["a"])


def test_the_stack_names_the_running_test(dap, project):
    argv = ["ipu.toml", "-k", "four", "-p", "no:cacheprovider"]
    dap.launch(module="pytest", argv=argv, cwd=str(project), stopOnEntry=True)
    assert dap.frames()[-1]["name"] == "ipu.toml::sum.asm-four"


def test_a_launch_can_ask_for_the_first_wrong_result(dap, project, program):
    assert dap.launch(program=program, stopOnMismatch=True)["exitCode"] == 0
    write(project, {"y.npy": X})
    assert dap.launch(program=program, stopOnMismatch=True)["reason"] == "exception"
    assert dap.line() == line("second")
    dap.move("continue")
    assert dap.launch(program=program)["exitCode"] == 1
