"""Scripts and harnesses end as under `python`."""

import subprocess

import pytest

from tests.cli.conftest import COMMAND
from tests.endings import ENDINGS, effects, under_python, write_program

pytestmark = pytest.mark.slow

APP = """
from ipu_apps.base import IpuApp
class App(IpuApp):
    def setup(self, state):
        pass
"""


def under_ipu(folder, line):
    result = subprocess.run(
        COMMAND + line.split(), input="", capture_output=True, text=True, timeout=60
    )
    return result.returncode, effects(folder, result.stdout)


@pytest.mark.parametrize(("command", "ending"), [*(("run", e) for e in ENDINGS), ("debug", "")])
def test_a_script_ends_as_under_python(folder, command, ending):
    write_program(folder, ending)
    assert under_ipu(folder, f"{command} main.py") == under_python(folder, "main.py")


def test_handlers_and_threads_see_the_script_as_ended_but_loaded(ipu, folder):
    text = """\
import atexit, pickle, sys, threading
class Noisy:
    def __del__(self):
        print("finalized", sys.argv[1:])
noisy = Noisy()
threading.Thread(target=lambda: (threading.main_thread().join(), print("joined"))).start()
atexit.register(lambda: print(pickle.loads(pickle.dumps(Noisy)).__name__))
"""
    ipu.write({"main.py": text})
    assert ipu.process("run main.py x").stdout == "joined\nNoisy\nfinalized ['x']\n"


@pytest.mark.parametrize("line", ["run a/k.asm", "profile a/k.asm", "test", "test -j2"])
def test_a_harness_ends_as_under_python(ipu, folder, line):
    for name in "ab":
        case = '[[case]]\nname = "one"\nprogram = "k.asm"\napp = "app:App"\n'
        case += 'expect = [{ file = "zeros.bin", address = 0 }]\n'
        ipu.write(
            {f"{name}/zeros.bin": bytes(4), f"{name}/k.asm": "BKPT;;", f"{name}/ipu.toml": case}
        )
        write_program(folder / name, APP, "app.py")
    _, (_, files) = under_python(folder / "a", "app.py")
    result = subprocess.run(COMMAND + line.split(), capture_output=True, text=True, timeout=60)
    assert result.returncode == 0, result.stdout + result.stderr
    assert effects(folder / "a", "")[1] == files
