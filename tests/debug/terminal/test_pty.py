"""Real processes, on a real terminal and on pipes."""

import os
import select
import subprocess
import sys
import time
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

pty = pytest.importorskip("pty", reason="this system has no pseudo-terminals")

PROMPT = "debug >>> "
UP, CTRL_C, CTRL_D = "\x1b[A", "\x03", "\x04"
DEBUG = "import sys, ipu_cli; ipu_cli.main(['debug', *sys.argv[1:]])"
OWN_THE_TERMINAL = "import os; os.login_tty(0); "
"""Or else Ctrl-C would send no signal."""


class Terminal:
    def __init__(self, code, *arguments):
        self.master, slave = pty.openpty()
        self.process = subprocess.Popen(
            [sys.executable, "-c", OWN_THE_TERMINAL + code, *arguments],
            stdin=slave,
            stdout=slave,
            stderr=slave,
            env=os.environ | {"TERM": "xterm", "NO_COLOR": "", "INPUTRC": os.devnull},
        )
        os.close(slave)
        self.unread = ""

    def type(self, keys, until=f"\n{PROMPT}", again=""):
        """What appears, up to some text. `again` is typed after each second of silence."""
        os.write(self.master, keys.encode())
        deadline = time.monotonic() + 120
        while until not in self.unread:
            assert time.monotonic() < deadline, self.unread
            if select.select([self.master], [], [], 1)[0]:
                self.unread += os.read(self.master, 4096).decode().replace("\r", "")
            else:
                os.write(self.master, again.encode())
        shown, _, self.unread = self.unread.partition(until)
        assert "Traceback" not in shown
        return shown


@pytest.fixture
def terminal():
    started = []

    def start(*arguments):
        started.append(Terminal(*arguments))
        started[-1].opening = started[-1].type("", PROMPT)
        return started[-1]

    yield start
    for one in started:
        one.process.kill()
        one.process.wait()
        os.close(one.master)


def test_completion_history_and_colour(terminal, folder):
    (folder / "history").write_text("print 6 * 7\n")
    session = terminal(DEBUG, "count.asm")
    assert "\x1b[32m ->   8" in session.opening
    assert "6 * 7 = 42" in session.type(f"{UP}\n")
    assert "Breakpoint 1 at count.asm:4" in session.type("b tw\t\n")
    assert "Breakpoint 1." in session.type("conti\t\n")
    assert "lr2 (total) = 10" in session.type("\n")
    assert "1+total = 11" in session.type("p 1+tot\t\n")
    assert "(cycle 9," in session.type(f"{UP}{UP}\n")
    os.write(session.master, CTRL_D.encode())
    assert session.process.wait(120) == 0
    assert (folder / "history").read_text().splitlines()[:3] == [
        "print 6 * 7",
        "b twice",
        "continue",
    ]


def test_ctrl_c_pauses_a_run_and_drops_a_line(terminal):
    session = terminal(DEBUG, "endless.asm", "--max-cycles", str(10**15))
    session.type("log 4 running\n")
    session.type("c\n", "running\nrunning")
    assert "Paused." in session.type(CTRL_C)
    session.type("delete\n")
    session.type("quit", "quit")
    session.type(CTRL_C, again=CTRL_C)  # Python's readline misses one that comes between two keys
    session.type("lr1 > 0\n", f"lr1 > 0 = 1 (true)\n{PROMPT}")
    assert "At endless.asm" in session.type("back\n")


def test_ctrl_c_opens_an_application_s_prompt(terminal):
    code = """import ipu_emu
prompt, limit = ipu_emu.debug_prompt, 10**15
ipu_emu.run_test(inst_path="loud.asm", debug_callback=prompt, max_cycles=limit, teardown=print)
"""
    Path("loud.asm").write_text("BREAK;;\nagain: BEQ lr0 lr0 again;;")
    session = terminal(code)
    session.type("log again running\n")
    session.type("c\n", "running\nrunning")
    assert "IPU Debug - Break at PC=1" in session.type(CTRL_C)
    session.type(CTRL_D, "IpuState")
    assert session.process.wait(120) == 0


def test_the_prompt_works_without_readline(terminal):
    session = terminal(f"import sys; sys.modules['readline'] = None; {DEBUG}", "count.asm")
    assert "twice" in session.type("complete break tw\n")
    assert "(cycle 1," in session.type("step\n")
    assert session.type("history\n").endswith("complete break tw\nstep\nhistory")
    os.write(session.master, CTRL_D.encode())
    assert session.process.wait(120) == 0


def test_an_application_s_prompt_gives_readline_back(terminal):
    code = """import readline, ipu_emu
readline.add_history("mine")
_, cycles = ipu_emu.run_test(inst_path="breaks.asm", debug_callback=ipu_emu.debug_prompt)
print(cycles, readline.get_current_history_length(), readline.get_history_item(1), "done")
"""
    session = terminal(code)
    assert "IPU Debug - Break at PC=2" in session.opening
    assert "Break at PC=1" in session.type("back\n")
    assert session.type("qu\t\n", " done").endswith("\n1 1 mine")


def test_piped_output_has_no_colour_and_keeps_no_history(folder):
    (folder / "count.asm").write_text("BKPT;; # \u03c0\n", "utf-8")
    done = subprocess.run(
        [sys.executable, "-m", "ipu_lang", "debug", "count.asm"],
        input=b"pc\r\nc\r\n",
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
    )
    assert (done.returncode, done.stderr) == (0, b"")
    assert b"BKPT;; # \\u03c0" in done.stdout
    assert b"ran, not checked" in done.stdout
    assert b"\x1b" not in done.stdout
    assert not (folder / "history").exists()
