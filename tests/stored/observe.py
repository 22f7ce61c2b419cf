"""What a user can see of an unpickled object. The release and today's code both run this."""

import dataclasses
import hashlib
import json

import numpy as np

import ipu_emu
import ipu_lang


def observe(value):
    """Return plain data, in the form in which JSON gives it back."""
    observer = OBSERVERS.get(type(value).__name__, repr)
    return json.loads(json.dumps(observer(value)))


def digest(data):
    return hashlib.sha256(data).hexdigest()[:16]


def location(origin):
    places = [origin.span, *(frame.site for frame in origin.frames)]
    return " < ".join(f"{span.source.path.name}:{span.line}:{span.column}" for span in places)


def program(value):
    seen = {"isa": value.isa, "binary": digest(value.binary)}
    if listing := value.listing:
        entries = [(bundle, entry) for bundle in listing.bundles for entry in bundle.entries]
        seen["labels"] = {label.word.text: label.address for label in listing.labels}
        seen["instructions"] = [
            f"{entry.instruction.mnemonic} {entry.operation.codes} at "
            + location(listing.origin_of(bundle.address, entry.slot))
            for bundle, entry in entries
        ]
    return seen


def fault(value):
    if value is None:
        return None
    place = value.origin and location(value.origin)
    return [value.kind, value.number, value.pc, value.cycle, dict(value.operands), place]


def registers(regfile):
    return digest(json.dumps(regfile.to_dict(), sort_keys=True).encode())


def contents(value):
    return {
        "pc": value.program_counter,
        "halted": value.is_halted,
        "registers": registers(value.regfile),
        "xmem": digest(value.xmem.read_address(0, 0x10000)),
        "row_meta": [value.row_meta(row) for row in range(36)] if value.isa == "2026.10" else None,
        "stats": list(dataclasses.astuple(value.stats)),
        "flags": sorted(value.flags),
    }


def state(value):
    """Observe it, then run it to its end, and observe it again."""
    seen = {
        "isa": value.isa,
        "mode": [value.machine.mode.name, value.dtype.name, value.get_cr_dtype()],
        "options": [value.elu_alpha, value.wide_vector_quantize_output],
        "program": value.machine.program and program(value.machine.program),
        "before": contents(value),
    }
    try:
        seen["cycles"] = ipu_emu.run_until_complete(value)
    except ipu_emu.EmulatorError as error:
        seen["fault"] = fault(error.fault)
    return seen | {"after": contents(value)}


def result(value):
    findings = [[f.code, f.pc, f.cycle, location(f.origin)] for f in value.findings]
    flags = sorted(value.fault_flags)
    return [value.cycles, fault(value.fault), findings, flags, state(value.state)]


def program_and_run(value):
    ended = ipu_emu.run(value, cr={2: 4, 3: 32})
    return [program(value), digest(ipu_lang.disassemble(value).encode()), result(ended)]


def diagnostic(value):
    return [value.code, value.line, value.column, value.message, value.fix and value.fix.title]


OBSERVERS = {
    "AssemblyError": lambda error: list(map(diagnostic, error.diagnostics)),
    "EmulatorError": lambda error: fault(error.fault),
    "IpuState": state,
    "Program": program_and_run,
    "RegFile": registers,
    "Result": result,
    "TileShardedArray": lambda array: [np.asarray(array[1:]).tolist(), array.tiles],
    "XmemRangeError": lambda error: fault(error.fault),
    "list": lambda values: list(map(observe, values)),
}
