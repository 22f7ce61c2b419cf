"""The reference debugger's commands. Scripts parse their output, so its form is fixed."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ipu_debug.errors import DebugError
from ipu_debug.state_slice import StateSlice
from ipu_debug.terminal.command import CommandGroup, UsageError
from ipu_debug.terminal.session import TerminalSession
from ipu_debug.values.formatting import text_of
from ipu_emu.ipu_config import LR_CR_SCALAR_VALUE_MASK
from ipu_emu.ipu_state import IpuState
from ipu_emu.regfile import ALIASES
from ipu_lang.binary.disassembler import bundle_text
from ipu_lang.diagnostics import did_you_mean, quoted

REGISTERS = CommandGroup("Raw registers")

_WIDE = "_wide_debug"
_PART = re.compile(r"([a-z]+?)([0-9]{0,2})(_.*)?")
_ASSIGNMENT = re.compile(r"([^=]+?)\s*=\s*(.+)|((?:[^\s\[(]|\[.*?\]|\(.*?\))+)\s+(.+)")


@dataclass(frozen=True)
class _Part:
    register: str
    index: int
    is_scalar: bool


@REGISTERS.command("regs")
def show_all(session: TerminalSession, _: str) -> None:
    """Show every register. The name of one, such as `lr` or `r_acc`, shows that alone."""
    session.say(all_text(session.state))


@REGISTERS.command("pc")
def show_pc(session: TerminalSession, _: str) -> None:
    """Show the program counter."""
    session.say(pc_text(session.state))


def _names(session: TerminalSession) -> list[str]:
    state = session.state
    parts = (part for name in register_names(state) for part in _parts(state, name))
    return ["pc", *register_names(state), *parts]


@REGISTERS.command("get REGISTER [OFFSET] [COUNT]", words=_names)
def get(session: TerminalSession, text: str) -> None:
    """Show a scalar, or bytes of a vector in hex: by default 16 from 0."""
    name, state = text.split()[0], session.state
    if name == "pc":
        session.say(f"pc = {state.program_counter}")
    elif (part := _part(state, name)).is_scalar:
        value = state.regfile.get_scalar(part.register, part.index)
        session.say(f"{name} {part.register}{part.index} = {value} ({value:#010x})")
    else:
        session.say(_excerpt(session, text, "bytes", size=1, count=16))


@REGISTERS.command("getw REGISTER [OFFSET] [COUNT]", words=_names)
def get_words(session: TerminalSession, text: str) -> None:
    """Show 32-bit words of a vector in hex: by default 4 from 0."""
    if (name := text.split()[0]) == "pc" or _part(session.state, name).is_scalar:
        raise DebugError(f"`getw` is for vector registers; use `get {name}`")
    session.say(_excerpt(session, text, "words", size=4, count=4))


@REGISTERS.command("set STATE VALUE")
def assign(session: TerminalSession, text: str) -> None:
    """Change `pc`, a scalar register, lanes or memory.

    Later history is discarded.

    set lr1 64
    set r_acc[0:4] = 0
    set f32(0x8000) = 1.5
    """
    if not (match := _ASSIGNMENT.fullmatch(text)):
        raise UsageError
    (target, value), part = filter(None, match.groups()), None
    with suppress(DebugError):
        part = _part(session.state, target)
    if part and not part.is_scalar:
        if not _is_scalar_alias(session, target):
            known = ALIASES.get(target, target) if target not in session.names.names() else target
            raise DebugError(
                f"cannot set the vector register {target}; set lanes, as in `{known}[0]`"
            )
        part = None
    if part or target == "pc":
        _set_scalar(session, part, number := session.number(value))
        session.say(f"Set {target} = {number}")
    else:
        cells = session.debugger.assign(target, value, session.names)
        assert isinstance(cells, StateSlice)
        session.say(f"Set {target} = {text_of(cells)}")
    session.changes()


@REGISTERS.command("disasm")
def disassemble(session: TerminalSession, _: str) -> None:
    """Disassemble the bundle at `pc`."""
    session.say(disassemble_current(session.state))


def disassemble_current(state: IpuState) -> str:
    """The bundle at the program counter."""
    machine, pc = state.machine, state.program_counter
    if machine.halted or pc not in range(machine.revision.capacity):
        return "PC out of bounds"
    is_empty = pc >= len(machine.words)
    return (
        f"PC {pc}: {'<nop>' if is_empty else bundle_text(machine.revision, machine.words[pc], pc)}"
    )


def all_text(state: IpuState) -> str:
    return "\n".join([pc_text(state), *(group_text(state, name) for name in register_names(state))])


def pc_text(state: IpuState) -> str:
    return f"=== Program Counter ===\n  PC = {state.program_counter}"


def group_text(state: IpuState, name: str) -> str:
    """All of a file of scalars, or the start of each part of a vector register."""
    stored = _in_use(state, name)
    if _is_scalar(state, name):
        values = values_of(state, name)
        lines = (f"  {name}{i:>2} = {value:>10} ({value:#010x})" for i, value in enumerate(values))
        return "\n".join([f"=== {name.upper()} Registers ===", *lines])
    parts = _parts(state, name)
    data = [state.regfile.get_register_bytes(stored, index) for index in range(len(parts))]
    lines = (f"  {part}: {raw[:16].hex(' ')} ..." for part, raw in zip(parts, data, strict=True))
    return "\n".join([f"=== {name} ({len(data[0])} bytes) ===", *lines])


def values_of(state: IpuState, name: str) -> list[Any]:
    """A register's scalars, or its bytes, or the bytes of each of its parts."""
    regfile, indices = state.regfile, range(len(_parts(state, name)))
    if _is_scalar(state, name):
        return [regfile.get_scalar(name, index) for index in indices]
    parts = [list(regfile.get_register_bytes(name, index)) for index in indices]
    return parts if len(parts) > 1 else parts[0]


def register_names(state: IpuState) -> list[str]:
    # The reference kept this register after the last instruction that used it had gone.
    return list(dict.fromkeys([*state.regfile.register_names, "mem_bypass"]))


def group_named(state: IpuState, word: str) -> str | None:
    """The register that a command of this name shows. A single scalar is no command."""
    with suppress(DebugError):
        part = _part(state, word, in_use=False)
        if not part.is_scalar or word == part.register:
            return part.register
    return None


def _part(state: IpuState, word: str, *, in_use: bool = True) -> _Part:
    """`lr3` or `r1_wide_debug` is a part of a register. A register's own name means its first."""
    names = register_names(state)
    match = _PART.fullmatch(word)
    stem, digits, suffix = match.groups("") if match else (word, "", "")
    name = stem + suffix
    if name not in names:
        base = name.removesuffix(_WIDE)
        name = {**ALIASES, "aaq_result": "post_aaq_reg"}.get(base, base) + name[len(base) :]
    if name not in names or (digits and word not in _parts(state, name)):
        remedy = did_you_mean(word, [part for name in names for part in _parts(state, name)])
        raise DebugError(f"unknown register {quoted(word)}" + (remedy and f"; {remedy}"))
    return _Part(
        _in_use(state, name) if in_use else name, int(digits or 0), _is_scalar(state, name)
    )


def _parts(state: IpuState, name: str) -> list[str]:
    count = len(state.regfile.raw(name)) // len(state.regfile.get_register_bytes(name))
    base = name.removesuffix(_WIDE)
    return [f"{base}{i}{name[len(base) :]}" for i in range(count)] if count > 1 else [name]


def _is_scalar(state: IpuState, name: str) -> bool:
    return len(_parts(state, name)) > 1 and len(state.regfile.get_register_bytes(name)) == 4


def _in_use(state: IpuState, name: str) -> str:
    """In a wide mode, the multiplier's inputs are kept under another name."""
    machine = state.machine
    return machine.storage(name).name if name in machine.revision.places else name


def _excerpt(session: TerminalSession, text: str, unit: str, size: int, count: int) -> str:
    name, *words = text.split()
    if len(words) > 2:
        raise UsageError
    offset, count = [*map(session.number, words), *(0, count)[len(words) :]]
    part = _part(session.state, name)
    data = session.state.regfile.get_register_bytes(part.register, part.index)
    if offset not in range(length := len(data) // size):
        raise DebugError(f"offset {offset} is out of range: {name} has {length} {unit}")
    if count < 1:
        raise DebugError(f"the count must be 1 or more, not {count}")
    shown = range(offset, min(offset + count, length))
    values = (data[at * size : (at + 1) * size][::-1].hex() for at in shown)
    return f"{name} {unit}[{shown[0]}..{shown[-1]}]: {' '.join(values)}"


def _is_scalar_alias(session: TerminalSession, name: str) -> bool:
    """A template may call an LR `acc` or `r`, which are also raw names of vector registers."""
    found = session.names.lookup(name)
    return isinstance(found, StateSlice) and not found.shape


def _set_scalar(session: TerminalSession, part: _Part | None, number: int) -> None:
    """With no part, `pc`. The host's own setters also serve a state that has no revision yet."""
    state, revision = session.state, session.machine.revision
    if part and part.register == "cr" and part.index in revision.fixed_crs:
        fixed = revision.fixed_crs[part.index]
        raise DebugError(f"cr{part.index} is fixed at {fixed} in {revision.name}")
    if not part and number not in range(LR_CR_SCALAR_VALUE_MASK + 1):
        raise DebugError(f"`pc` cannot be {number}")
    with session.debugger.changing_course() as history:
        if part:
            state.regfile.set_scalar(part.register, part.index, number)
        else:
            state.program_counter = number
            session.frame, session.listed = 0, None
        history.edited()
