"""The requests that show, evaluate and set variables."""

from __future__ import annotations

import math
import re
from functools import partial

import numpy as np

from ipu_debug.core.events import Event
from ipu_debug.dap.protocol import Arguments, Json
from ipu_debug.dap.requests.execution import CONSOLE_COMMANDS
from ipu_debug.dap.requests.memory import reference_to
from ipu_debug.dap.session import FRAMES, DapSession
from ipu_debug.errors import DebugError, OptimizedOutError
from ipu_debug.state_slice import StateSlice
from ipu_debug.values import scopes as tree
from ipu_debug.values.formatting import text_of
from ipu_debug.values.names import NameResolver
from ipu_debug.values.tree import OPTIMIZED_OUT, Item
from ipu_lang.diagnostics import quoted

_MAX_PAGE = 1 << 14
"""More elements than this come in groups, to a client that does not ask for pages."""
_COPIED = 4096
_ASSIGNMENT = re.compile(r"([^=!<>]+)=(?!=)(.*)", re.DOTALL)
_INDEX = re.compile(r"\[?([0-9]{1,12})\]?")


def scopes(session: DapSession, arguments: Arguments) -> Json:
    arguments.need("frameId", int)
    _, names = session.frame(arguments)
    return {"scopes": [_scope(session, group, names) for group in tree.scopes(names)]}


def _scope(session: DapSession, group: Item, names: NameResolver) -> Json:
    hint = {"presentationHint": "registers"} if group.name.endswith("registers") else {}
    reference = _reference(session, group, names)
    return {"name": group.name, "variablesReference": reference, "expensive": False, **hint}


def variables(session: DapSession, arguments: Arguments) -> Json:
    parent, names = _item(session, arguments.need("variablesReference", int))
    wanted, first = arguments.get("filter", ""), max(arguments.get("start", 0), 0)
    page = slice(first, first + count if (count := arguments.get("count", 0)) > 0 else None)
    items = [] if wanted == "indexed" else list(parent.children[page])
    if wanted != "named":
        items += _elements(parent, range(parent.length)[page])
    return {"variables": [_variable(session, item, names, arguments) for item in items]}


def _elements(parent: Item, indices: range) -> list[Item]:
    if len(indices) <= _MAX_PAGE:
        return list(map(parent.element, indices))
    groups = (indices[at : at + _MAX_PAGE] for at in range(0, len(indices), _MAX_PAGE))
    return [Item(f"[{g.start}:{g.stop}]", members=partial(_elements, parent, g)) for g in groups]


def _variable(session: DapSession, item: Item, names: NameResolver, arguments: Arguments) -> Json:
    variable = {"name": item.name, **_value(session, item, names, arguments)}
    if item.expression:
        variable["evaluateName"] = item.expression
    if not (isinstance(item.value, StateSlice) or item.expression == "pc"):
        variable["presentationHint"] = {"attributes": ["readOnly"]}
    return variable


def evaluate(session: DapSession, arguments: Arguments) -> Json:
    text, context = arguments.need("expression", str).strip(), arguments.get("context", "")
    thread, names = session.frame(arguments)
    if context == "repl" and text.startswith(":"):
        command, _, rest = text.partition(" ")
        if command not in CONSOLE_COMMANDS:
            raise DebugError(f"the commands are {', '.join(CONSOLE_COMMANDS)}")
        frame = arguments.get("frameId", 0) or thread.id * FRAMES
        CONSOLE_COMMANDS[command](session, Arguments({"expression": rest, "frameId": frame}))
        return {"result": "", "variablesReference": 0}
    if context == "repl" and (match := _ASSIGNMENT.fullmatch(text)):
        item = _assigned(session, names, match[1].strip(), match[2])
    else:
        item = _evaluated(names, text)
    result = _value(session, item, names, arguments)
    shown = result.pop("value")
    if context == "repl" and thread.debugger.run.tile is not None:
        shown += f" (on {session.thread_list.names[thread.id]})"
    return result | {
        "result": text_of(item.value, shown=_COPIED) if context == "clipboard" else shown
    }


def set_variable(session: DapSession, arguments: Arguments) -> Json:
    reference, name = arguments.need("variablesReference", int), arguments.need("name", str)
    item, names = member(session, reference, name)
    if not item.expression:
        raise DebugError(f"{quoted(name)} cannot be set: it is not a register or memory")
    value = arguments.need("value", str)
    return _value(session, _assigned(session, names, item.expression, value), names, arguments)


def set_expression(session: DapSession, arguments: Arguments) -> Json:
    target, value = arguments.need("expression", str), arguments.need("value", str)
    _, names = session.frame(arguments)
    return _value(session, _assigned(session, names, target, value), names, arguments)


def completions(session: DapSession, arguments: Arguments) -> Json:
    positions, lines = session.positions, arguments.need("text", str).split("\n")
    at = positions.line(arguments.get("line", positions.first_line)) - 1
    line = lines[min(max(at, 0), len(lines) - 1)]
    text = positions.text_before(line, arguments.need("column", int))
    start, words = session.frame(arguments)[1].completions(text)
    if text.startswith(":") and " " not in text:
        start, words = 0, [command for command in CONSOLE_COMMANDS if command.startswith(text)]
    column = positions.of_column(text[:start])
    replaced = {"start": column, "length": positions.of_column(text) - column}
    return {"targets": [{"label": word, **replaced} for word in words]}


def lanes(session: DapSession, arguments: Arguments) -> Json:
    """The vector registers, for the extension's Lanes panel."""
    debugger = session.stopped_thread(arguments.get("threadId", 0)).debugger
    tile = {} if debugger.run.tile is None else {"tile": debugger.run.tile}
    registers = [
        {
            "name": name,
            "type": cells.format.name,
            "values": [_as_json(number) for number in cells.read()],
            "changed": debugger.changed(name),
        }
        for name, cells in debugger.registers().items()
        if debugger.machine.place(name).register.holds in ("element", "lane")
    ]
    return {"cycle": debugger.machine.cycles, "registers": registers, **tile}


def _as_json(number: np.integer | np.floating) -> int | float | str:
    if isinstance(number, np.integer):
        return int(number)
    return float(str(number)) if math.isfinite(number) else str(number)


def member(session: DapSession, reference: int, name: str) -> tuple[Item, NameResolver]:
    """By its name, or by the register or alias in that."""
    parent, names = _item(session, reference)
    for item in parent.children:
        if name in (item.name, item.expression):
            return item, names
    if (index := _INDEX.fullmatch(name)) and int(index[1]) < parent.length:
        return parent.element(int(index[1])), names
    raise DebugError(f"there is no {quoted(name)} in {quoted(parent.name)}")


def _evaluated(names: NameResolver, text: str) -> Item:
    try:
        value = names.evaluate(text)
    except OptimizedOutError:
        return Item(text, OPTIMIZED_OUT)
    is_simple = isinstance(value, StateSlice) and " if " not in text
    return tree.described(names, text, value, text if is_simple else f"({text})")


def _assigned(session: DapSession, names: NameResolver, target: str, value: str) -> Item:
    thread = session.stopped_thread(session.owner(names).id)
    machine = thread.debugger.machine
    before = machine.pc
    thread.debugger.assign(target, value, names)
    if machine.pc != before:
        session.afterwards(partial(session.announce, thread, Event("step")))
    else:
        session.afterwards(session.invalidate)
    return _evaluated(names, target)


def _value(session: DapSession, item: Item, names: NameResolver, arguments: Arguments) -> Json:
    fields: Json = {"value": item.shown(as_hex=arguments.part("format").get("hex", False))}
    has_children = item.members or item.length
    fields["variablesReference"] = _reference(session, item, names) if has_children else 0
    if item.length:
        fields["indexedVariables"] = item.length
        if item.members:
            fields["namedVariables"] = len(item.children)
    if isinstance(item.value, StateSlice):
        fields["type"] = item.value.type
        if item.length:
            fields["memoryReference"] = reference_to(item.value, session.owner(names))
    return fields


def _reference(session: DapSession, item: Item, names: NameResolver) -> int:
    reference = next(session.references)
    session.items[reference] = item, names
    return reference


def _item(session: DapSession, reference: int) -> tuple[Item, NameResolver]:
    if reference not in session.items:
        raise DebugError(f"there is no variable {reference} at this stop")
    return session.items[reference]
