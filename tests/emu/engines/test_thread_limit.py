"""Runs and the language server go on when the system refuses to start a thread."""

import asyncio
import subprocess
import sys
import threading

import pytest

import ipu_emu
import ipu_lang
from ipu_cli.output.progress import PROGRESS
from ipu_emu.core import driver
from ipu_lsp.scheduler import in_thread

PRELUDE = """
import threading
import pytest
import ipu_emu, ipu_lang
from ipu_emu.engines import tiering

def refuse(thread):
    raise RuntimeError("can't start new thread")

program = ipu_lang.assemble("top: INC lr1 1; BLT lr1 cr2 top;; BKPT;;")
start, threading.Thread.start = threading.Thread.start, refuse
"""

AUTO = """
with pytest.warns(RuntimeWarning, match="can't start new thread.*interpreting instead"):
    assert ipu_emu.run(program, cr={2: 2_000_000}, max_cycles=10**7).cycles == 2_000_002
"""

NATIVE = """
with pytest.raises(tiering.EngineError, match="can't start new thread"):
    ipu_emu.run(program, cr={2: 3}, engine="native")
"""

RECOVERY = """
threading.Thread.start = start
for engine in ("auto", "native"):
    assert ipu_emu.run(program, cr={2: 3}, engine=engine).cycles == 5
"""

HANDLERS = """
import atexit, os
registered = []
atexit.register = lambda function, *args: registered.append(function)
os.register_at_fork = lambda **hooks: registered.extend(hooks.values())

import ipu_emu, ipu_lang
from ipu_emu.engines import tiering

def count():
    return sum(getattr(function, "__module__", "") == tiering.__name__ for function in registered)

ipu_emu.run(ipu_lang.assemble("BKPT;;"))
assert count() == 0
for source in ("BKPT;;", "NOP;; BKPT;;"):
    ipu_emu.run(ipu_lang.assemble(source), engine="native")
    assert count() == 2
"""


@pytest.fixture
def no_threads(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)


@pytest.mark.parametrize("first_run", [AUTO, NATIVE], ids=["auto", "native"])
def test_a_refused_translation_thread_affects_only_that_run(first_run):
    subprocess.run([sys.executable, "-c", PRELUDE + first_run + RECOVERY], check=True, timeout=90)


def test_exit_and_fork_handlers_are_registered_by_the_first_translation():
    subprocess.run([sys.executable, "-c", HANDLERS], check=True, timeout=90)


def test_a_run_on_a_terminal_goes_without_progress(no_threads, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with driver.installed(PROGRESS):
        assert ipu_emu.run(ipu_lang.assemble("BKPT;;"), engine="interpreter").cycles == 1


def test_the_language_server_works_on_its_event_loop(no_threads):
    async def work():
        assert await in_thread(sum, [1, 2]) == 3
        with pytest.raises(ValueError, match="invalid literal"):
            await in_thread(int, "x")

    asyncio.run(work())
