"""Commands that save and restore a machine's state.

`save` writes the reference's form, which has only registers, and gains a key only for bound tables.
A snapshot is that form with a `version`, the settings and the memories. `restore` reads both.
"""

from __future__ import annotations

import base64
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ipu_debug.core.events import Event
from ipu_debug.errors import DebugError
from ipu_debug.terminal.command import CommandGroup
from ipu_debug.terminal.commands.legacy import register_names, values_of
from ipu_debug.terminal.session import TerminalSession
from ipu_emu.core.machine import Machine
from ipu_emu.core.tables import Tables, checked_tables
from ipu_emu.core.used_pages import used_pages
from ipu_emu.engines.lowering import PAGE_SIZE
from ipu_emu.ipu_state import IpuState
from ipu_lang.diagnostics import quoted
from ipu_lang.files import write_whole
from ipu_lang.input_files import recording_opens
from ipu_lang.output_guard import check_output
from ipu_lang.source import StrPath, decode

SAVING = CommandGroup("Files")

VERSION = 1

Pages = dict[int, bytes]
"""By address. All other pages of the memory are zeros."""


@SAVING.command("save [FILE]", words=lambda _: _files())
def save(session: TerminalSession, name: str) -> None:
    """Write `pc` and the registers as JSON, by default to ipu_debug_dump.json."""
    name = name or "ipu_debug_dump.json"
    save_state_json(session.state, _output(name))
    session.say(f"Registers saved to {name}")


@SAVING.command("snapshot FILE", words=lambda _: _files())
def snapshot(session: TerminalSession, name: str) -> None:
    """Write `pc`, the registers, XMEM, the revision and the mode."""
    machine = session.machine
    memories = {
        memory: {hex(at): base64.b64encode(page).decode() for at, page in pages.items()}
        for memory, pages in _memories(machine).items()
    }
    settings = {"version": VERSION, "isa": machine.revision.name, "mode": machine.mode.name}
    contents = {**settings, **state_to_json_dict(session.state), "memories": memories}
    write_whole(_output(name), json.dumps(contents) + "\n")
    session.say(f"State saved to {name}")


@SAVING.command("restore FILE", words=lambda _: _files())
def restore(session: TerminalSession, name: str) -> None:
    """Load a file written by `save` or `snapshot`, as one edit. The program is unchanged."""
    state, machine = session.state, session.machine
    with recording_opens(False):  # a restored state may be saved again
        data = _path(name).read_bytes()
    try:
        saved = json.loads(decode(data))
        _check_settings(saved, machine)
        registers = {key: _register(state, key, saved) for key in register_names(state)}
        tables = _saved_tables(saved, machine)
        memories = _saved_memories(saved, machine) if "version" in saved else {}
    except json.JSONDecodeError as error:
        raise DebugError(f"cannot restore {quoted(name)}: it is not JSON ({error})") from None
    except (ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise DebugError(f"cannot restore {quoted(name)}: {cause}") from None
    with session.debugger.changing_course() as history:
        state.program_counter = saved["pc"]
        for register, raw in registers.items():
            state.regfile.raw(register)[:] = raw
        for index, fixed in machine.revision.fixed_crs.items():
            machine.state.cr[index] = fixed
        machine.bind_tables(tables)
        for memory, pages in memories.items():
            view = machine.view(memory)
            for at in _pages(view).keys() | pages.keys():
                view[at : at + PAGE_SIZE] = pages.get(at, bytes(PAGE_SIZE))
                history.touched(memory, range(at, at + PAGE_SIZE))
        history.edited()
    session.unseen = session.debugger.stopped(Event("pause", f"Restored {name}."))


def state_to_json_dict(state: IpuState) -> dict[str, Any]:
    """`pc`, and each register as a list: of its scalars, of its bytes, or of its parts' bytes."""
    registers = {name: values_of(state, name) for name in register_names(state)}
    bound = state.machine.tables
    tables = {} if bound is None else {"tables": {str(n): list(t) for n, t in bound.items()}}
    return {"pc": state.program_counter, **registers, **tables}


def save_state_json(state: IpuState, path: StrPath) -> None:
    write_whole(path, json.dumps(state_to_json_dict(state), indent=2) + "\n")


def _memories(machine: Machine) -> dict[str, Pages]:
    return {r.name: _pages(machine.view(r.name)) for r in machine.revision.registers if r.memory}


def _pages(memory: memoryview) -> Pages:
    starts = (page * PAGE_SIZE for page in used_pages(memory))
    return {at: bytes(memory[at : at + PAGE_SIZE]) for at in starts}


# ---- Reading. Each of these raises `ValueError`, before anything is changed.


def _check_settings(saved: object, machine: Machine) -> None:
    if (
        not isinstance(saved, dict)
        or type(saved.get("pc")) is not int
        or not 0 <= saved["pc"] < 2**32
    ):
        raise ValueError("it is not a saved state, as it has no valid `pc`")
    if saved.get("version", VERSION) != VERSION:
        version = quoted(str(saved["version"]))
        raise ValueError(f"it has version {version}, and this ipu-tools reads version {VERSION}")
    settings = {"isa": machine.revision.name}
    if machine.revision.mode_cr is None:  # or else the mode comes back with the registers
        settings["mode"] = machine.mode.name
    for key, ours in settings.items():
        if saved.get(key, ours) != ours:
            raise ValueError(f"its {key} is {quoted(str(saved[key]))}, and this run's is `{ours}`")


def _register(state: IpuState, name: str, saved: Mapping[str, object]) -> bytes:
    like, size = np.array(values_of(state, name)), len(state.regfile.raw(name))
    dtype = np.dtype(f"<u{size // like.size}")
    values = np.array(saved.get(name), object)
    limit = np.iinfo(dtype).max
    if values.shape != like.shape or not all(
        type(v) is int and 0 <= v <= limit for v in values.flat
    ):
        raise ValueError(f"`{name}` must be {list(like.shape)} integers from 0 to {limit}")
    return values.astype(dtype).tobytes()


def _saved_tables(saved: Mapping[str, Any], machine: Machine) -> Tables | None:
    """A file with none is of a run whose base CRs held rows."""
    if (tables := saved.get("tables")) is None:
        return None
    if not (isinstance(tables, dict) and all(number.isdecimal() for number in tables)):
        raise ValueError("`tables` must map each table's number to `[first, count]`")
    return checked_tables(machine.setup, {int(number): rows for number, rows in tables.items()})


def _saved_memories(saved: Mapping[str, Any], machine: Machine) -> dict[str, Pages]:
    memories = {}
    for name in (r.name for r in machine.revision.registers if r.memory):
        try:
            blocks = saved["memories"][name].items()
            pages = {int(at, 16): base64.b64decode(text, validate=True) for at, text in blocks}
        except (LookupError, TypeError, AttributeError, ValueError):
            raise ValueError(f"`memories.{name}` is missing or damaged") from None
        starts = range(0, len(machine.view(name)), PAGE_SIZE)
        if not all(at in starts and len(page) == PAGE_SIZE for at, page in pages.items()):
            raise ValueError(f"`memories.{name}` must hold whole pages of {PAGE_SIZE} bytes")
        memories[name] = pages
    return memories


# ---- File names


def _path(name: str) -> Path:
    if "\0" in name:
        raise DebugError(f"{quoted(name)} is not a valid file name")
    if len(name) > 2 and name[0] == name[-1] and name[0] in "'\"":  # as typed in a shell
        name = name[1:-1]
    return Path(os.path.expanduser(name))  # noqa: PTH111 - the method raises for an unknown user


def _output(name: str) -> Path:
    path = _path(name)
    if path.suffix.lower() in (".asm", ".py", ".toml", ".bin", ".npy") and path.exists():
        raise DebugError(f"{quoted(name)} exists, and is not a saved state; choose another name")
    check_output(path)
    return path


def _files() -> Iterator[str]:
    return (path.name for path in Path().glob("*.json"))
