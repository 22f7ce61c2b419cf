"""Commands that set breakpoints and watchpoints."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

from ipu_debug.breakpoints.model import (
    CATCHABLE,
    AddressLocation,
    Breakpoint,
    DataLocation,
    LineLocation,
    NamedLocation,
    Target,
    watched,
)
from ipu_debug.errors import DebugError, OptimizedOutError
from ipu_debug.terminal.command import CommandGroup, UsageError
from ipu_debug.terminal.locations import (
    may_come_later,
    place_named,
    place_text,
    place_words,
    spans_of,
)
from ipu_debug.terminal.session import TerminalSession
from ipu_debug.values.names import NameResolver
from ipu_lang.diagnostics import did_you_mean, quoted

BREAKING = CommandGroup("Stopping")

_CLAUSES = re.compile(r"(.*?)(?:(?:^|\s)hits\b(.*?))?(?:(?:^|\s)if\b(.*))?")


@BREAKING.command("break [PLACE] [hits N] [if CONDITION]", "b", words=place_words)
def set_breakpoint(session: TerminalSession, text: str) -> None:
    """Stop before a line, a label, a macro or an address.

    break 12                   a line of this file, in every expansion
    break lib.asm:40           a line of another file
    break next_row             a label, or each call of a macro
    break *7                   the bundle at an address; with no place, the one at `pc`
    break 12 if lr1 == 64      only when the condition holds
    break 12 hits 100          only the hundredth time; also `hits >= 100` and `hits % 10`
    """
    place, hits, condition = _clauses(text)
    _add(session, Breakpoint.of(place_named(session, place), condition, hits))


@BREAKING.command("watch STATE [hits N] [if CONDITION]")
def set_watchpoint(session: TerminalSession, text: str) -> None:
    """Stop after a write to a register, a lane or memory.

    watch lr3 if lr3 < 0
    watch r_acc[5]
    watch row(16)              a row of XMEM
    watch xmem[0x8000:0x8100]  bytes of it
    """
    state, hits, condition = _clauses(text)
    _add(session, Breakpoint.of(watched(state, session.names.state(state)), condition, hits))


@BREAKING.command("log PLACE MESSAGE", words=place_words)
def set_logpoint(session: TerminalSession, text: str) -> None:
    """Print a message at a location, without stopping.

    log next_row row {lr1} starts with {r_acc[0]}
    """
    # A file's name may have spaces.
    file = next((w for w in place_words(session) if w.endswith(":") and text.startswith(w)), "")
    words = text.removeprefix(file).split(None, 1)
    if len(words) < 2:
        raise UsageError
    _add(session, Breakpoint.of(place_named(session, file + words[0]), log=words[1]))


@BREAKING.command("breakpoints")
def list_breakpoints(session: TerminalSession, _: str) -> None:
    """List the breakpoints, watchpoints and displays."""
    lines = {number: _described(session, number) for number in session.numbered}
    lines |= {number: f"Display {number} of {text}" for number, text in session.displays.items()}
    session.say("\n".join(lines[number] for number in sorted(lines)) or "There are none.")


@BREAKING.command("delete [NUMBER...]", words=lambda s: map(str, [*s.numbered, *s.displays]))
def delete(session: TerminalSession, text: str) -> None:
    """Delete breakpoints, watchpoints and displays by number, or all of them."""
    known = {str(number): number for number in sorted([*session.numbered, *session.displays])}
    words = text.split() or list(known)
    for word in words:
        if word not in known:
            raise DebugError(
                f"no breakpoint or display has the number {quoted(word)}; `breakpoints` lists them"
            )
    for word in words:
        session.numbered.pop(known[word], None)
        session.displays.pop(known[word], None)
    session.say(f"Deleted {', '.join(words) or 'nothing'}.")


@BREAKING.command("catch [EVENT on|off]", words=lambda _: [*CATCHABLE, "on", "off"])
def catch(session: TerminalSession, text: str) -> None:
    """Show or choose the events that stop a run.

    catch break off            ignore `break` instructions
    """
    breakpoints, shown = session.breakpoints, list(CATCHABLE)
    if text:
        name, _, switch = " ".join(text.split()).partition(" ")
        if name not in CATCHABLE:
            remedy = did_you_mean(name, CATCHABLE) or f"there are {', '.join(CATCHABLE)}"
            raise DebugError(f"there is no event {quoted(name)}; {remedy}")
        if switch not in ("on", "off"):
            raise UsageError
        breakpoints.caught = breakpoints.caught - {name} | ({name} if switch == "on" else set())
        shown = [name]
    for name in shown:
        session.say(
            f"{name:<10}{'on' if name in breakpoints.caught else 'off':<5}{CATCHABLE[name]}"
        )


def _clauses(text: str) -> tuple[str, str, str]:
    """What comes before `hits` and `if`, and what follows each."""
    match = _CLAUSES.fullmatch(text)
    if not match or any(clause is not None and not clause.strip() for clause in match.group(2, 3)):
        raise UsageError
    return match[1].strip(), (match[2] or "").strip(), match[3] or ""


def _add(session: TerminalSession, breakpoint: Breakpoint) -> None:
    debugger = session.debugger
    if not may_come_later(session, breakpoint.target):
        sites = breakpoint.sites(debugger.source_map)
        if breakpoint.condition:
            names = NameResolver(debugger.run, debugger.source_map, (sites or [debugger.site])[0])
            with suppress(OptimizedOutError):  # such a name has a value only at its instruction
                breakpoint.condition.check_names(names)
    if breakpoint not in session.numbered.values():
        session.numbered[next(session.numbers)] = breakpoint
    number = next(number for number, known in session.numbered.items() if known == breakpoint)
    session.say(_described(session, number))


def _described(session: TerminalSession, number: int) -> str:
    breakpoint = session.numbered[number]
    target, hits, condition = breakpoint.target, breakpoint.hits, breakpoint.condition
    kind = "Watch" if isinstance(target, DataLocation) else "Log" if breakpoint.log else "Break"
    parts = [
        f"{kind}point {number} {_target_text(session, target)}",
        f"hits {hits.relation} {hits.number}" if hits else None,
        f"if {condition.text}" if condition else None,
        breakpoint.log,
    ]
    return ", ".join(filter(None, parts))


def _target_text(session: TerminalSession, target: Target) -> str:
    if isinstance(target, DataLocation):
        return f"on {target.text}"
    source_map = session.debugger.source_map
    try:
        addresses = {site.address for site in Breakpoint(target).sites(source_map)}
    except DebugError:
        match target:
            case LineLocation(source, line):
                name = f"{Path(source).name}:{line}"
            case NamedLocation(name):
                pass
            case AddressLocation(address):
                name = f"bundle {address}"
        return f"at {name} (not loaded)"
    bundles = f"{len(addresses)} bundles" if len(addresses) > 1 else f"bundle {min(addresses)}"
    spans = spans_of(source_map, target)
    return f"at {place_text(source_map, spans[0])} ({bundles})" if spans else f"at {bundles}"
