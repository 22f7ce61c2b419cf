"""The requests that step and continue, forwards and backwards."""

from __future__ import annotations

from ipu_debug.core.debugger import Debugger
from ipu_debug.core.events import Event, Work
from ipu_debug.dap.protocol import Arguments, Json
from ipu_debug.dap.session import DapSession, Thread
from ipu_debug.errors import DebugError
from ipu_debug.sources.sites import Site
from ipu_debug.values.names import NameResolver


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
    if "targetId" in arguments:
        sites = thread.debugger.source_map.sites(thread.debugger.machine.pc)
        if not 0 < (target := arguments.need("targetId", int)) <= len(sites):
            raise DebugError(f"there is no step-in target {target}")
        session.move(thread, _selected(thread.debugger, sites[target - 1]))
    elif arguments.get("granularity", "statement") == "instruction":
        session.move(thread, thread.debugger.step_bundle(), is_step=True)
    else:
        session.move(thread, thread.debugger.step(over=over), is_step=True)


def _selected(debugger: Debugger, site: Site) -> Work[Event]:
    yield
    return debugger.select(site)


def step_in_targets(session: DapSession, arguments: Arguments) -> Json:
    """The other instructions of the next bundle, and the body of a call that is not entered."""
    debugger = session.frame(arguments)[0].debugger
    source_map, shown = debugger.source_map, debugger.site
    is_entered = not (shown.unentered or shown.has_run)
    targets = [
        {"id": id, "label": source_map.describe(site)}
        for id, site in enumerate(source_map.sites(debugger.machine.pc), 1)
        if not (is_entered and site.entry is shown.entry)
    ]
    return {"targets": targets}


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
    cells = _names(session, thread, arguments).state(text)
    session.move(thread, thread.debugger.back_to_write(text.strip(), cells))
    _tell_continued(session, thread)


def go_to_cycle(session: DapSession, arguments: Arguments) -> None:
    text, thread = arguments.need("expression", str), _thread(session, arguments)
    session.move(thread, thread.debugger.go_to(_names(session, thread, arguments).number(text)))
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
    id = session.frame(arguments)[0].id if "frameId" in arguments else arguments.get("threadId", 0)
    return session.stopped_thread(id)


def _names(session: DapSession, thread: Thread, arguments: Arguments) -> NameResolver:
    return session.frame(arguments)[1] if "frameId" in arguments else thread.debugger.names()
