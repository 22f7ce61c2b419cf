"""Register usage: free registers, host values and the loads that reach an input."""

from __future__ import annotations

from collections.abc import Iterable

from ipu_lang.editor.document import Document
from ipu_lang.editor.instruction_sites import InstructionSite, name_of
from ipu_lang.editor.markup import code, few, line_of
from ipu_lang.isa.effects import names
from ipu_lang.isa.registers import Place
from ipu_lang.isa.semantics import Read
from ipu_lang.project.headers.launch_values import CrAllocator


def free_registers(document: Document) -> dict[str, list[str]]:
    """By register file: those that no instruction or alias names, and no case sets."""
    aliased = (document.place_named(o.definition.text) for o in document.names.declarations)
    taken = names(place for place in aliased if place)
    free: dict[str, list[str]] = {"lr": [], "cr": []}
    for name in document.flow.free_registers:
        place = document.revision.places[name]
        if name not in taken and _set_by_case(document, place) is None:
            free[place.register.name].append(name)
    return free


def configured_value(document: Document, place: Place) -> str:
    """A sentence of Markdown on a register's value when a run starts, or nothing."""
    settings = document.analysis.settings
    if place.register.name == "cr":
        if (fixed := document.revision.fixed_crs.get(place.start)) is not None:
            return f"Always {_shown(fixed, place)}."
        allocator = settings.variables.get("cr")
        if isinstance(allocator, CrAllocator) and place.start in allocator.assigned:
            return f"Holds {code(str(allocator.assigned[place.start]))} at each launch."
    value = _set_by_case(document, place)
    if value is None or settings.case is None:
        at_reset = place.register.reset[4 * place.start :][:4] if place.is_scalar else b""
        value = int.from_bytes(at_reset, "little")
        return f"Is {_shown(value, place)} unless the host sets it." if value else ""
    verb = "Is" if place.register.host_only else "Starts as"
    return f"{verb} {_shown(value, place)} in case {code(settings.case.name)}."


def input_loads(document: Document, sites: Iterable[InstructionSite]) -> dict[str, str]:
    """For each of the multiplier's inputs that a word reads: the lines that load it, or nothing."""
    found: dict[str, list[str]] = {}
    for site in sites:
        for read in site.reads(document.flow):
            if is_input(document, read):
                lines = found.setdefault(name_of(read), [])
                for address in document.flow.sources_of(site.bundle.address, read.place.name):
                    lines += _lines_that_write(document, address, read.place)
    mask = document.revision.pipeline.mask  # which need never be loaded
    return {name: few(lines) for name, lines in found.items() if lines or name != mask}


def is_input(document: Document, read: Read) -> bool:
    """Whether a read is of one of the multiplier's inputs, its mask included."""
    revision = document.revision
    inputs = (revision.places[name] for name in (*revision.pipeline.inputs, revision.pipeline.mask))
    return any(place.register is read.place.register for place in inputs)


def _lines_that_write(document: Document, address: int, place: Place) -> list[str]:
    writes = document.flow.steps[address].meaning.writes
    slots = (write.slot for write in writes if write.place.register is place.register)
    origins = (document.listing.origin_of(address, slot) for slot in slots)
    return [line_of(origin.span, document.source) for origin in origins if origin]


def _set_by_case(document: Document, place: Place) -> int | None:
    case = document.analysis.settings.case
    files = {"cr": case.cr, "lr": case.lr} if case and place.is_scalar else {}
    return files.get(place.register.name, {}).get(place.start)


def _shown(word: int, place: Place) -> str:
    bits = 32 if place.half is None else 16
    value = word >> 16 * (place.half or 0) & (1 << bits) - 1
    signed = value - (value >> bits - 1 << bits)
    return f"**{signed}**" if value < 10 else f"**{signed}** (0x{value:X})"
