"""Commands that show source, stack and variables."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from ipu_debug.breakpoints.model import Breakpoint, LineLocation
from ipu_debug.errors import DebugError
from ipu_debug.state_slice import StateSlice, plain
from ipu_debug.terminal.command import CommandGroup
from ipu_debug.terminal.locations import (
    current,
    place_named,
    place_text,
    place_words,
    show_lines,
    spans_of,
)
from ipu_debug.terminal.session import TerminalSession
from ipu_debug.values.expressions import parse, value_of
from ipu_debug.values.formatting import text_of
from ipu_debug.values.next_bundle import bundle_items
from ipu_debug.values.scopes import described, scopes
from ipu_debug.values.tree import Item
from ipu_lang.diagnostics import quoted
from ipu_lang.isa.values import LANES
from ipu_lang.source import Span

LOOKING = CommandGroup("Looking")

_LISTED = 11
_WIDTH = 100
_MAX_ELEMENTS = 4096
_MAX_ROWS = 32
_COUNTED = re.compile(r"(.*[\w)\]])\s+(\w+)")


@LOOKING.command("print EXPRESSION", "p")
def show_value(session: TerminalSession, text: str) -> None:
    """Show a value. An expression alone does the same.

    print lr1 + cr2            registers, their aliases, template variables, `pc` and `cycle`
    print r_acc[0:8]           lanes, in the type of the mode
    print x[3]                 an array of the case
    print row(16)              a row of XMEM; `row(16, 4)` is four
    print f32(0x8000, 4)       memory as i8, u8, i16, u16, i32, u32 or f32
    print u32(r_acc)           a register's bytes as another type
    print where(r_acc < 0)     also min, max, sum, any, all, argmin, argmax, abs, len, isnan, hex
    """
    value = session.names.evaluate(text)
    if isinstance(value, StateSlice | np.ndarray) and value.shape:
        kind = value.type if isinstance(value, StateSlice) else f"{value.dtype}{list(value.shape)}"
        if isinstance(value, StateSlice) and value.register == "xmem" and value.span:
            kind += f" at {value.span.start:#x}"
        session.say("\n".join([f"{text}: {kind}", *_elements(value)]))
    else:
        session.say(f"{text} = {described(session.names, text, value, text).text}")


@LOOKING.command("display EXPRESSION")
def add_display(session: TerminalSession, text: str) -> None:
    """Show a value at every stop, until it is deleted."""
    parse(text).check_names(session.names)
    session.displays[number := next(session.numbers)] = text
    show_display(session, number)


def show_display(session: TerminalSession, number: int) -> None:
    text = session.displays[number]
    try:
        value = text_of(session.names.evaluate(text))
    except DebugError as error:
        value = f"<{error}>"
    session.say(f"{number}: {text} = {value}")


@LOOKING.command("bundle")
def show_bundle(session: TerminalSession, _: str) -> None:
    """Show what each instruction of the next bundle reads, computes and writes.

    A value marked `old` is from before the bundle, and one marked `new` may be from within it.
    """
    items = bundle_items(session.debugger.names())
    if not items:
        raise DebugError("there is no instruction to run here")
    for item in items:
        session.say(f"{item.name}: {item.text}", "green")
        for line in _table(item.children):
            session.say(line)


def _groups(session: TerminalSession) -> dict[str, Item]:
    """By the first word of their titles. The bundle has a command to itself."""
    groups = {group.name.split()[0].lower(): group for group in scopes(session.names)}
    return {word: group for word, group in groups.items() if word not in ("current", "next")}


@LOOKING.command("info [GROUP]", words=_groups)
def show_state(session: TerminalSession, word: str) -> None:
    """Show registers under their aliases, arrays, and the mode.

    Without a group, it leaves out the scalar registers that are 0 and have no alias.
    """
    groups = _groups(session)
    if word and word not in groups:
        raise DebugError(f"there is no group {quoted(word)}; there are {', '.join(groups)}")
    for group in [groups[word]] if word else groups.values():
        items = [item for item in group.children if word or not _is_unused(item)]
        if items:
            session.say("\n".join([group.name, *_table(items)]))


@LOOKING.command("memory ADDRESS [BYTES]", "mem")
def show_memory(session: TerminalSession, text: str) -> None:
    """Show bytes in hex, by default 128 of XMEM.

    memory 0x8000 32
    memory row(16)             all the bytes of a row, an array or a vector register
    """
    counted = _COUNTED.fullmatch(text)
    value = session.names.evaluate(start := counted[1] if counted else text)
    if isinstance(value, StateSlice) and not _is_scalar_register(session, value):
        register, span = value.register, value.span
    else:
        register, address = "xmem", session.number(start)
        span = range(address, max(min(address + LANES, len(session.machine.xmem)), address + 1))
    if counted:
        span = range(span.start, span.start + session.number(counted[2]))
    if not span:
        raise DebugError("there are no bytes to show")
    data = StateSlice.run(session.machine, register, span, plain("uint8"))[:_MAX_ELEMENTS].read()
    rows = [(at, bytes(data[at : at + 16].tolist()).hex(" ")) for at in range(0, len(data), 16)]
    lines = _folded([(f"{span.start + at:#010x}", row) for at, row in rows])
    session.say("\n".join([*lines, *_rest(len(span), _MAX_ELEMENTS)]))


def _is_scalar_register(session: TerminalSession, cells: StateSlice) -> bool:
    """Such a register holds an address, whereas a lane or an element of memory has one."""
    return not cells.shape and session.machine.place(cells.register).register.places[0].is_scalar


@LOOKING.command("list [PLACE]", "l", words=place_words)
def show_source(session: TerminalSession, text: str) -> None:
    """Show the source around a location or the next bundle. Repeat it to show more."""
    if session.listed and not text:
        source, first = session.listed
    else:
        span = _span_to_list(session, text) if text else current(session)
        source, first = span.source, max(span.line - _LISTED // 2, 1)
    count = len(source.line_starts) - source.text.endswith("\n")
    session.listed = (source, first + _LISTED) if first <= count else None
    if session.listed:
        show_lines(session, source, range(first, min(first + _LISTED, count + 1)))
    else:
        session.say(f"That was the end of {session.debugger.source_map.title(source)}.")


def _span_to_list(session: TerminalSession, text: str) -> Span:
    """A line is taken as it is, and does not move on to the next that has code."""
    source_map, place = session.debugger.source_map, place_named(session, text)
    if isinstance(place, LineLocation):
        for source in source_map.sources:
            if source_map.key(source) == place.source:
                return source.line_span(place.line)
    Breakpoint(place).sites(source_map)
    return (spans_of(source_map, place) or [current(session)])[0]


@LOOKING.command("where", "bt")
def show_stack(session: TerminalSession, _: str) -> None:
    """Show the macro calls that led here, with their arguments and loop variables."""
    for number in range(len(session.debugger.stack())):
        session.say(_level_text(session, number))
    for caller in session.debugger.run.callers:
        session.say(f"     {caller.name} at {caller.path.name}:{caller.line}")
    if test := session.debugger.run.test:
        session.say(f"     {test}")


@LOOKING.command("frame NUMBER")
def choose_frame(session: TerminalSession, text: str) -> None:
    """Select a stack frame for expressions and `list`, until the next step."""
    number, levels = session.number(text), session.debugger.stack()
    if number not in range(len(levels)):
        raise DebugError(f"there is no frame {number}: the last is {len(levels) - 1}")
    session.frame, session.listed = number, None
    session.say(_level_text(session, number))
    if span := levels[number].span:
        show_lines(session, span.source, [span.line])


def _level_text(session: TerminalSession, number: int) -> str:
    source_map, level = session.debugger.source_map, session.debugger.stack()[number]
    place = place_text(source_map, level.span) if level.span else level.name
    macro = "" if place.startswith(f"{level.name}:") or not level.span else f"{level.name} at "
    variables = ", ".join(f"{name} = {text_of(value)}" for name, value in level.variables.items())
    mark = ">" if number == session.frame else " "
    return f"{mark} {number}  {macro}{place}" + (f" with {variables}" if variables else "")


def _is_unused(item: Item) -> bool:
    cells = item.value
    is_plain = isinstance(cells, StateSlice) and not cells.shape and item.name == item.expression
    return is_plain and not item.remark and not value_of(cells)


def _table(items: Sequence[Item]) -> Iterator[str]:
    width = max((len(item.name) for item in items), default=0)
    return (f"  {item.name:<{width}}  {item.text}" for item in items)


def _elements(value: StateSlice | np.ndarray) -> list[str]:
    """All of a vector, in columns. Of an array with more dimensions, the start of each row."""
    length = value.shape[0]
    if len(value.shape) > 1:
        rows = [(f"[{row}]", text_of(value[row])) for row in range(min(length, _MAX_ROWS))]
        return [*_folded(rows), *_rest(length, _MAX_ROWS)]
    texts = [str(element) for element in value_of(value[:_MAX_ELEMENTS])]
    width = max(map(len, texts), default=0)
    columns = next((n for n in (16, 8, 4, 2) if n * (width + 2) + 8 <= _WIDTH), 1)
    rows = [
        (f"[{at}]", "  ".join(text.rjust(width) for text in texts[at : at + columns]))
        for at in range(0, len(texts), columns)
    ]
    return [*_folded(rows), *_rest(length, _MAX_ELEMENTS)]


def _folded(rows: Sequence[tuple[str, str]]) -> Iterator[str]:
    """Labelled rows. Of many equal ones, only the first and the last."""
    width = max((len(label) for label, _ in rows), default=0)
    for _, group in groupby(rows, lambda row: row[1]):
        lines = [f"  {label:>{width}}  {text}" for label, text in group]
        yield from [lines[0], f"  {'*':>{width}}", lines[-1]] if len(lines) > 3 else lines


def _rest(count: int, shown: int) -> list[str]:
    return [f"  and {count - shown} more"] if count > shown else []
