"""Commands that step and continue, forwards and backwards."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from ipu_debug.breakpoints.model import CAUGHT_BY_DEFAULT, Breakpoint
from ipu_debug.core.debugger import Debugger
from ipu_debug.core.events import AT_START, STEPPED, Event, Work
from ipu_debug.errors import DebugError
from ipu_debug.terminal.command import CommandGroup
from ipu_debug.terminal.locations import place_named, place_words
from ipu_debug.terminal.session import TerminalSession
from ipu_emu.emulator import DebugAction

FORWARDS = CommandGroup("Running")
BACKWARDS = CommandGroup("Going back")


@FORWARDS.command("continue", "c")
def resume(session: TerminalSession, _: str) -> None:
    """Run to the next stop.

    Ctrl-C pauses. At the end of a run, or at a fault, this exits the run.
    """
    if _host_can_do_it(session):
        session.answer = DebugAction.CONTINUE
    else:
        session.move(session.debugger.resume())


@FORWARDS.command("step [COUNT]")
def step(session: TerminalSession, count: str) -> None:
    """Run one bundle, or that many. On the line of a macro call, enter it.

    A call that is later in the same bundle is entered before the bundle runs.
    """
    if count:
        session.move(_steps(session.debugger, _positive(session, count)))
    elif _host_can_do_it(session):
        session.answer = DebugAction.STEP
    else:
        with _stopping_at_the_end(session):
            session.move(session.debugger.step(), DebugAction.STEP)


@FORWARDS.command("next", "n")
def step_over(session: TerminalSession, _: str) -> None:
    """Run one bundle, or on the line of a macro call the whole call."""
    with _stopping_at_the_end(session):
        session.move(session.debugger.step(over=True), DebugAction.STEP)


@FORWARDS.command("instruction [NUMBER]")
def choose_instruction(session: TerminalSession, text: str) -> None:
    """List the instructions of the next bundle, or select one for `where` and expressions."""
    debugger = session.debugger
    sites = debugger.source_map.sites(session.machine.pc)
    if not sites:
        raise DebugError("there is no instruction to run here")
    if not text:
        for number, site in enumerate(sites):
            mark = ">" if site.entry is debugger.site.entry else " "
            session.say(f"{mark} {number}  {debugger.source_map.describe(site)}")
    elif (number := session.number(text)) in range(len(sites)):
        session.frame, session.listed, session.unseen = 0, None, debugger.select(sites[number])
    else:
        raise DebugError(f"there is no instruction {number}: the last is {len(sites) - 1}")


@FORWARDS.command("finish")
def step_out(session: TerminalSession, _: str) -> None:
    """Run to the end of this macro call, or else of the run."""
    session.move(session.debugger.step_out())


@FORWARDS.command("until PLACE", words=place_words)
def until(session: TerminalSession, place: str) -> None:
    """Run until a location or an earlier stop.

    `help break` lists the forms of a location.
    """
    goal = Breakpoint(place_named(session, place))
    goal.sites(session.debugger.source_map)
    session.move(session.debugger.resume(), DebugAction.CONTINUE, goal)


@FORWARDS.command("quit", "q")
def leave(session: TerminalSession, _: str) -> None:
    """End the run here. End of input (Ctrl-D) does the same."""
    session.answer = DebugAction.QUIT


@BACKWARDS.command("back [COUNT]")
def back(session: TerminalSession, count: str) -> None:
    """Undo one bundle, or that many."""
    debugger = session.debugger
    if count:
        session.move(debugger.go_to(session.machine.cycles - _positive(session, count)))
    else:
        session.move(debugger.step_back())


@BACKWARDS.command("reverse", "rc")
def reverse(session: TerminalSession, _: str) -> None:
    """Run back to the last breakpoint or watched write, or to the start."""
    session.move(session.debugger.reverse())


@BACKWARDS.command("writer STATE")
def writer(session: TerminalSession, text: str) -> None:
    """Run back to the bundle that last wrote a register, a lane or memory.

    writer lr3
    writer r_acc[5]
    writer y[2, 17]
    """
    session.move(session.debugger.back_to_write(text, session.names.state(text)))


@BACKWARDS.command("mismatch")
def mismatch(session: TerminalSession, _: str) -> None:
    """Go to the store of the first element that differs from the case's `expect`."""
    session.move(session.debugger.find_mismatch())


@BACKWARDS.command("goto CYCLE")
def go_to(session: TerminalSession, cycle: str) -> None:
    """Go to an earlier or a later cycle, ignoring breakpoints."""
    session.move(session.debugger.go_to(session.number(cycle)))


@BACKWARDS.command("restart")
def restart(session: TerminalSession, _: str) -> None:
    """Go back to the start, and undo every edit."""
    session.move(_restarted(session.debugger))


def _restarted(debugger: Debugger) -> Work[Event]:
    debugger.restart()
    yield
    return debugger.stopped(AT_START)


def _steps(debugger: Debugger, count: int) -> Work[Event]:
    event = yield from debugger.advance(debugger.machine.cycles + count)
    return debugger.stopped(event or STEPPED)


def _host_can_do_it(session: TerminalSession) -> bool:
    """A host that only calls back knows nothing of what was set up at the prompt."""
    is_as_found = session.breakpoints.caught == CAUGHT_BY_DEFAULT
    return session.is_guest and is_as_found and not (session.numbered or session.displays)


@contextmanager
def _stopping_at_the_end(session: TerminalSession) -> Iterator[None]:
    caught = session.breakpoints.caught
    session.breakpoints.caught |= {"halt"}
    try:
        yield
    finally:
        session.breakpoints.caught = caught


def _positive(session: TerminalSession, text: str) -> int:
    if (count := session.number(text)) < 1:
        raise DebugError(f"the count must be 1 or more, not {count}")
    return count
