"""The garbage start: registers as an earlier kernel might have left them on the chip."""

from __future__ import annotations

import zlib

import numpy as np

from ipu_emu.core.machine_state import MachineState

_DRAWS = {
    "r": (2, 128),
    "r_wide_debug": (2, 512),
    "r_cyclic": (1, 512),
    "r_cyclic_wide_debug": (1, 2048),
    "r_meta": (2, 2),
    "r_cyclic_meta": (4, 2),
    "r_acc": (1, 512),
    "mult_res": (1, 512),
    "mem_bypass": (1, 128),
    "aaq_lut": (1, 550),
}
"""The reference's calls of `Generator.bytes` for each storage, and their size, in its order."""


def start_seed(kernel: str, case: str, stage: int = 0) -> int:
    """The reference's seed for the garbage of one stage of a case."""
    return zlib.crc32(f"{kernel}/{case}/kernel start 0.{stage}".encode())


def scramble_unset(machine: MachineState, seed: int) -> None:
    """Scramble after a harness has set a machine up, sparing each register that it has changed."""
    fresh = MachineState(machine.revision, machine.mode.name)
    registers = (register for register in machine.revision.registers if not register.memory)
    names = (place.name for register in registers for place in register.places)
    changed = {n: bytes(machine.view(n)) for n in names if machine.view(n) != fresh.view(n)}
    scramble(machine, seed)
    for name, data in changed.items():
        machine.view(name)[:] = data


def scramble(machine: MachineState, seed: int, *, keeps_mask: bool = False) -> None:
    """Fill the registers with seeded garbage, except for the CRs and the flags.

    The mask is reset. With `keeps_mask` it stays as the previous kernel left it, or is garbage too
    if this is the machine's first.
    """
    revision, state, rng = machine.revision, machine.state, np.random.default_rng(seed)
    for index in range(len(machine.lr)):
        machine.set_lr(index, int(rng.integers(0, 2**32)))
    drawn = {
        name: b"".join(rng.bytes(size) for _ in range(calls))
        for name, (calls, size) in _DRAWS.items()
    }
    mask = machine.storage(revision.pipeline.mask)
    if not keeps_mask:
        state.buffer(mask)[:] = state.at_reset(mask.name, mask.size)
    elif not machine.garbage:
        state.buffer(mask)[:] = rng.bytes(mask.size)
    garbage = {"lr": machine.lr.tobytes()}
    for register in revision.registers:
        if register.memory or register.host_only or register.name in ("flags", mask.name):
            continue
        for storage in (register.storage(mode) for mode in revision.modes.values()):
            if storage.name not in garbage:
                garbage[storage.name] = drawn.get(storage.name) or rng.bytes(storage.size)
                state.buffer(storage)[:] = garbage[storage.name]
    machine.garbage = garbage
