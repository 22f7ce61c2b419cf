"""The report that is printed when a run stops."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from ipu_debug.breakpoints.model import DataLocation
from ipu_debug.core.events import Event
from ipu_debug.errors import MISTAKES, message_of
from ipu_debug.terminal.commands import legacy
from ipu_debug.terminal.commands.inspection import show_display
from ipu_debug.terminal.commands.snapshots import save
from ipu_debug.terminal.locations import bundle_spans, place_text, show_lines
from ipu_debug.terminal.session import TerminalSession
from ipu_debug.values.formatting import text_of
from ipu_debug.values.tree import titled
from ipu_emu.cases import judge

_RULE = "=" * 40
_COLOURS = {"fault": "red", "mismatch": "red", "finding": "yellow"}


def show_stop(session: TerminalSession, event: Event) -> None:
    debugger, changes = session.debugger, ", ".join(_changes(session))
    if session.level is not None:
        _show_banner(session, session.level)
    if changes:
        session.say(f"Changed: {changes}", "cyan")
    for line in _reasons(session, event):
        session.say(line, _COLOURS.get(event.reason))
    if event.reason == "halt":
        _show_verdicts(session)
    elif session.level is None or debugger.source_map.program.listing:
        _show_place(session)
    for number in session.displays:
        show_display(session, number)


def _show_banner(session: TerminalSession, level: int) -> None:
    state = session.state
    session.say(f"\n{_RULE}\nIPU Debug - Break at PC={state.program_counter}\n{_RULE}")
    session.say(f"{legacy.pc_text(state)}\n{legacy.group_text(state, 'lr')}")
    if level >= 1:
        session.say(legacy.disassemble_current(state))
    if level >= 2:
        try:
            save(session, f"ipu_debug_pc{state.program_counter}.json")
        except OSError as error:
            session.say(message_of(error), "red")


def _changes(session: TerminalSession) -> Iterator[str]:
    names = session.debugger.names()
    for name in session.changes():
        cells = names.cells(session.machine.place(name))
        yield titled(names, name) + ("" if cells.shape else f" = {text_of(cells)}")


def _reasons(session: TerminalSession, event: Event) -> Iterator[str]:
    hit = [
        f"{'Watchpoint' if isinstance(breakpoint.target, DataLocation) else 'Breakpoint'} {number}."
        for number, breakpoint in session.numbered.items()
        if breakpoint in event.breakpoints
    ]
    # A banner says "Break" already.
    text = "" if event.reason == "break" and session.level is not None else event.text
    if event.fault:
        text = f"Fault {event.fault.kind}: {text}\nThe state is the one before the fault."
    if text := " ".join([*hit, text]).strip():
        yield _with_short_paths(text)


def _with_short_paths(text: str) -> str:
    with suppress(OSError):  # the working folder may be gone
        if (here := Path.cwd()).name:
            return text.replace(f"{here}{os.sep}", "")
    return text


def _show_verdicts(session: TerminalSession) -> None:
    case = session.debugger.run.case
    try:
        verdicts = judge(session.machine, case) if case else ()
    except MISTAKES as error:
        session.say(message_of(error), "red")
        return
    for verdict in verdicts:
        session.say(verdict.describe(), "green" if verdict.passed else "red")
    if not all(verdict.passed for verdict in verdicts):
        session.say("`mismatch` goes back to the store of the first wrong element.")


def _show_place(session: TerminalSession) -> None:
    debugger, machine = session.debugger, session.machine
    levels, spans, tile = debugger.stack(), bundle_spans(session), debugger.run.tile
    parts = [] if tile is None else [f"tile {tile}"]
    parts += [f"cycle {machine.cycles}", f"bundle {debugger.site.address}"]
    parts += filter(None, [debugger.site.remark])
    if spans and levels[0].span and debugger.source_map.program.listing:
        within = f" in {levels[0].name}" if len(levels) > 1 else ""
        place = place_text(debugger.source_map, levels[0].span)
        session.say(f"At {place}{within} ({', '.join(parts)})")
        for source, group in groupby(spans, lambda span: span.source):
            show_lines(session, source, dict.fromkeys(span.line for span in group))
    else:
        session.say(f"At {', '.join(parts)}")
        session.say(f" -> {debugger.source_map.text(debugger.site.address)}", "green")
