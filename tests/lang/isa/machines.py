"""Machines with chosen contents, for the rules that no conformance case reaches."""

import numpy as np

import ipu_lang
from ipu_emu.core.machine import Machine


def program_of(isa, source, *patches):
    """Each patch is `(bundle, high, low, value)`: a field that no source could give."""
    words = list(ipu_lang.assemble(source, isa).words)
    for bundle, high, low, value in patches:
        words[bundle] = words[bundle] & ~((2 << high) - (1 << low)) | value << low
    return ipu_lang.Program.from_words(words, isa)


def machine_of(program, engine, mode=None, options=None, **registers):
    """A scalar register takes an integer. Any other takes an array for its first elements."""
    machine = Machine(program.revision, mode, engine, **(options or {}))
    machine.load(program)
    for name, value in registers.items():
        data = np.uint32(value % 2**32).tobytes() if isinstance(value, int) else value.tobytes()
        machine.view(name)[: len(data)] = data
    return machine


def fault_of(machine):
    """Run to the end, and give the fault's kind and address, or None."""
    stop = machine.run(2000)
    assert stop.reason in ("halted", "fault")
    return stop.fault and (stop.fault.kind, stop.fault.pc)


def contents(machine):
    """The registers, and the start of each memory."""
    return {r.name: machine.view(r.name)[:4096].tobytes() for r in machine.revision.registers}


def floats(*values):
    return np.array(values, np.float32)


def assert_starts_with(actual, expected):
    """Bit for bit, so that zeros differ; any NaN will do for another."""
    lanes = np.frombuffer(actual, expected.dtype, len(expected))
    assert list(map(repr, lanes.tolist())) == list(map(repr, expected.tolist()))
