"""The adapter as a process and as a party to the protocol."""

import io
import socket
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from jsonschema import ValidationError

from ipu_debug.dap.protocol import requests
from tests.debug.dap import schema
from tests.debug.dap.client import TIMEOUT, Adapter, Refused, framed
from tests.debug.dap.kernels import ENDLESS, line


def test_messages_are_validated_against_the_schema(shared, entered):
    """The client validates all that it receives, in every test."""
    assert schema.FILE.is_relative_to(shared) and schema.FILE.is_file()
    stopped = next(m for m in reversed(entered.received) if m.get("event") == "stopped")
    schema.validate(stopped)
    for change in ({"threadID": 1}, {"threadId": None}, {"reason": 5}):
        with pytest.raises(ValidationError):
            schema.validate(stopped | {"body": stopped["body"] | change})
    assert [m["seq"] for m in entered.received] == list(range(1, len(entered.received) + 1))


def test_a_session_in_the_order_of_vs_code_for_a_client_that_counts_from_zero(program):
    abilities = {"linesStartAt1": False, "columnsStartAt1": False, "pathFormat": "uri"}
    uri = Path(program).as_uri()
    with Adapter(**abilities) as dap:
        for command in ("stackTrace", "continue", "restart", "readMemory"):
            with pytest.raises(Refused, match="no program"):
                dap.ask(command, threadId=1)
        dap.ask("launch", program=program)
        with pytest.raises(Refused, match="launched already"):
            dap.ask("launch", program=program)
        dap.break_at(uri, line("start") - 1)
        dap.ask("configurationDone")
        assert dap.stop()["reason"] == "breakpoint"
        assert dap.ask("threads") == {"threads": [{"id": 1, "name": "IPU"}]}
        (frame,) = dap.frames()
        assert (frame["source"]["path"], frame["line"]) == (uri, line("start") - 1)
        assert frame["column"] == 4
        dap.ask("disconnect")
        assert dap.process.wait(TIMEOUT) == 0


def test_the_main_thread_is_announced_before_its_first_stop(saved):
    with Adapter() as dap:
        dap.start(program=saved("BKPT;;"), stopOnEntry=True)
        assert dap.wait("thread") == {"event": "thread", "reason": "started", "threadId": 1}
        assert dap.stop()["threadId"] == 1


def test_columns_count_utf_16(dap, saved):
    dap.launch(program=saved("{# 😀 #} BKPT;;"), stopOnEntry=True)
    assert dap.frames()[0]["column"] == 10


@pytest.mark.parametrize(
    ("command", "arguments", "message"),
    [
        ("attach", {}, "there is no request `attach`"),
        ("evaluate", {}, "`expression` is missing"),
        ("evaluate", {"expression": 5}, "`expression` must be text"),
        ("scopes", {"frameId": 9}, "there is no frame 9"),
        ("variables", {"variablesReference": 1 << 30}, "there is no variable"),
        ("stepIn", {"threadId": 77}, "there is no thread 77"),
        ("setBreakpoints", {"source": {"path": "a"}, "breakpoints": [3]}, "must be an object"),
        ("readMemory", {"memoryReference": "here", "count": 1}, "is not an address"),
        ("writeMemory", {"memoryReference": "0", "data": "?"}, "not base64"),
        ("disassemble", {"memoryReference": "0", "instructionCount": 10**9}, "must be from 0"),
    ],
)
def test_a_malformed_request_gets_an_error(entered, command, arguments, message):
    with pytest.raises(Refused, match=message):
        entered.ask(command, **arguments)
    assert entered.move("stepIn")["reason"] == "step"


def test_a_malformed_message_gets_an_error_if_it_has_a_number(entered):
    for body in (b'"command": "next",}', b'"command": "next", "type": "request", "arguments": 5}'):
        entered.write(framed(b'{"seq": 999999, ' + body))
        with pytest.raises(Refused, match="malformed"):
            entered.response(999999)
    entered.write(framed(b"\xff") + framed(b"[]") + b"Content-Length: many\r\n\r\n")
    assert entered.number("cycle") == 0
    assert entered.output().count("malformed") == 2 and "no valid `Content-" in entered.output()


def test_a_client_may_count_from_zero_as_helix_does():
    (request,) = requests(io.BytesIO(framed(b'{"seq": 0, "type": "request", "command": "next"}')))
    assert (request.seq, request.command) == (0, "next")


def test_terminate_lets_a_script_clean_up(dap, saved):
    text = "import time\ntry:\n    print('up')\n    time.sleep(600)\nfinally:\n    print('tidy')"
    dap.start(script=saved(text, "main.py"))
    dap.wait_for_output("up")
    dap.ask("terminate")
    dap.wait("terminated")
    assert "tidy" in dap.output()


def test_restarts_in_quick_succession(dap, program, saved):
    script = saved("pass", "main.py")
    for _ in range(30):
        dap.start(script=script)
    dap.start(program=program, stopOnEntry=True)
    assert dap.wait("stopped")["reason"] == "entry"
    assert dap.number("rows") == 4


STUBBORN = """\
import subprocess, sys, ipu_emu
child = "import socket, sys; socket.create_connection(('127.0.0.1', int(sys.argv[1]))).recv(1)"
subprocess.Popen([sys.executable, "-c", child, sys.argv[1]])
print("started")
while True:
    try:
        ipu_emu.run(sys.argv[2])
    except KeyboardInterrupt:
        pass
"""


def terminate(dap):
    dap.process.terminate()


@pytest.mark.parametrize(
    "leave",
    [
        lambda dap: dap.ask("disconnect"),
        pytest.param(lambda dap: dap.process.stdin.close(), marks=pytest.mark.slow),
        pytest.param(terminate, marks=pytest.mark.slow),
    ],
    ids=["disconnect", "end of input", "signal"],
)
def test_no_process_is_left_behind(saved, leave):
    """The script's child holds a connection, which closes when it is gone."""
    with socket.create_server(("127.0.0.1", 0)) as server, Adapter() as dap:
        dap.start(script=saved(STUBBORN, "main.py"), argv=[server.getsockname()[1], saved(ENDLESS)])
        dap.wait_for_output("started")
        server.settimeout(TIMEOUT)
        with server.accept()[0] as connection:
            leave(dap)
            connection.settimeout(TIMEOUT)
            with suppress(ConnectionResetError):  # as Windows closes it
                assert connection.recv(1) == b""
        is_killed = sys.platform == "win32" and leave is terminate
        assert dap.process.wait(TIMEOUT) == int(is_killed)
