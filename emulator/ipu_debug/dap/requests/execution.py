"""The requests that step and continue, forwards and backwards."""

from __future__ import annotations

from ipu_debug.dap.protocol import Arguments, Json
from ipu_debug.dap.session import DapSession, Thread


def resume(session: DapSession, arguments: Arguments) -> Json:
    thread = session.thread(arguments.get("threadId", 0), or_current=True)
    if session.stopped:
        session.move(thread, thread.debugger.resume())
    return {"allThreadsContinued": True}


def pause(session: DapSession, _: Arguments) -> None:
    session.afterwards(session.pause)


def step_over(session: DapSession, arguments: Arguments) -> None:
    step_in(session, arguments, over=True)


def step_in(session: DapSession, arguments: Arguments, *, over: bool = False) -> None:
    thread = _thread(session, arguments)
    if arguments.get("granularity", "statement") == "instruction":
        session.move(thread, thread.debugger.step_bundle(), is_step=True)
    else:
        session.move(thread, thread.debugger.step(over=over), is_step=True)


def step_out(session: DapSession, arguments: Arguments) -> None:
    thread = _thread(session, arguments)
    session.move(thread, thread.debugger.step_out(), is_step=True)


def step_back(session: DapSession, arguments: Arguments) -> None:
    thread = _thread(session, arguments)
    session.move(thread, thread.debugger.step_back())


def reverse(session: DapSession, arguments: Arguments) -> None:
    thread = _thread(session, arguments)
    session.move(thread, thread.debugger.reverse())


# A client does not know that a request of ours moves the run, so these say `continued`.


def go_to_write(session: DapSession, arguments: Arguments) -> None:
    text, thread = arguments.need("expression", str), _thread(session, arguments)
    cells = thread.debugger.names().state(text)
    session.move(thread, thread.debugger.back_to_write(text.strip(), cells))
    _tell_continued(session, thread)


def go_to_cycle(session: DapSession, arguments: Arguments) -> None:
    text, thread = arguments.need("expression", str), _thread(session, arguments)
    session.move(thread, thread.debugger.go_to(thread.debugger.names().number(text)))
    _tell_continued(session, thread)


def go_to_mismatch(session: DapSession, arguments: Arguments) -> None:
    thread = _thread(session, arguments)
    session.move(thread, thread.debugger.find_mismatch())
    _tell_continued(session, thread)


CONSOLE_COMMANDS = {":write": go_to_write, ":cycle": go_to_cycle, ":mismatch": go_to_mismatch}
"""The same, for a client that has no buttons for them."""


def _tell_continued(session: DapSession, thread: Thread) -> None:
    session.client.event("continued", threadId=thread.id, allThreadsContinued=True)


def _thread(session: DapSession, arguments: Arguments) -> Thread:
    return session.stopped_thread(arguments.get("threadId", 0))
