"""Conversion of a library kernel's case to a `Case`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ipu_lang.diagnostics import errors, merged
from ipu_lang.isa import LIBRARY_DEFAULT, REVISIONS
from ipu_lang.project.case import Case
from ipu_lang.project.case_keys import with_settings
from ipu_lang.project.hook import unavailable
from ipu_lang.project.kernel.abi import register_values
from ipu_lang.project.kernel.hooks import hooks_of
from ipu_lang.project.kernel.placement import place
from ipu_lang.project.kernel.regions import loaded_regions, output_regions, stale_because
from ipu_lang.project.kernel.tables import (
    Sections,
    declared_tables,
    overheads,
    table_numbers,
    tensor_tables,
)
from ipu_lang.project.kernel.tensors import KernelTensor, tensors_of
from ipu_lang.project.kernel.variables import Instance
from ipu_lang.project.tensor_layout import RowFormat

_MAX_CYCLES = 1_000_000


def case_of(instance: Instance) -> Case:
    """Never raises: what stands in the way of a run is in the case's `obstacles`."""
    selection, document = instance.selection, instance.at.document
    case = Case(
        name=selection.name,
        program=selection.kernel.program,
        isa=LIBRARY_DEFAULT,
        mode=instance.format.mode,
        format=instance.format,
        define=instance.parameters,
        max_cycles=_MAX_CYCLES,
        scramble=instance.follows_table_rules,
        keeps_mask=selection.kernel.tables["kernel"].get("keeps_mask", False),
        folder=selection.kernel.folder,
        kernel=selection,
        span=selection.span or selection.at.key,
    )
    obstacles = errors([*document.diagnostics, *selection.kernel.kernelgen_problems])
    if not obstacles:
        run = replace(instance, at=document.fresh(code="config").root)
        case, obstacles = _set_up(case, run), run.at.document.diagnostics
    for settings, at in selection.overrides:
        laid_over = replace(at, document=at.document.fresh())
        case = with_settings(case, settings, laid_over)
        # Without the kernel's own regions, an entry that names one would seem wrong.
        obstacles = obstacles or laid_over.document.diagnostics
    return replace(case, obstacles=tuple(errors(merged(obstacles))))


def _set_up(case: Case, instance: Instance) -> Case:
    selection, problems = instance.selection, instance.at.document.diagnostics
    hooks = hooks_of(instance)
    if hooks.stages and not selection.provided:
        problem = "a Python script runs this kernel's `stages`, and hooks are switched off"
        problems.append(unavailable(problem, hooks.stages.span, "run it without --no-hooks"))
    tensors, sections = list(tensors_of(instance)), declared_tables(instance)
    xmem_rows = _xmem_rows(instance.format)
    reserved = {} if problems else place(instance, tensors, overheads(sections), xmem_rows)
    if problems:
        return case
    if selection.stage or not hooks.stages:
        case = _with_registers(case, instance, tensors, sections, reserved)
    outputs = list(output_regions(instance, tensors, reserved))
    case = replace(
        case,
        load=tuple(loaded_regions(instance, tensors, reserved)),
        expect=tuple(region for region in outputs if region.has_data),
        unjudged=tuple(region for region in outputs if not region.has_data),
    )
    return case if selection.provided else replace(case, notes=_notes_without_hooks(case, instance))


def _with_registers(
    case: Case,
    instance: Instance,
    tensors: Sequence[KernelTensor],
    sections: Sections,
    reserved: Mapping[str, range],
) -> Case:
    placed = {tensor.name: reserved[tensor.name][: tensor.rows] for tensor in tensors}
    numbers = table_numbers(instance, placed) if instance.follows_table_rules else None
    words = register_values(instance, placed, numbers)
    cr, lr = ({int(r[2:]): w for r, w in words.items() if r[:2] == b} for b in ("CR", "LR"))
    case = replace(
        case,
        cr=cr,
        lr=lr,
        allowed_crs=frozenset({0, 1, 15, *cr}),
        tensor_tables=tensor_tables(instance, sections, placed),
    )
    if numbers is None:
        return case
    tables: dict[int, tuple[int, int]] = {}
    for name in (name for name in numbers if name in instance.registers):
        rows = reserved[name]
        end = rows.stop if any(sections.values()) else _xmem_rows(instance.format)
        own = rows.start, end - rows.start
        tables[numbers[name]] = max(tables.get(numbers[name], own), own)
    return replace(case, tables=tables, table_numbers=numbers)


def _notes_without_hooks(case: Case, instance: Instance) -> tuple[str, ...]:
    notes = []
    if "generator" in instance.selection.table and any(r.seed is not None for r in case.load):
        notes.append("the inputs are seeded data, not those of the project's Python generator")
    if case.unjudged:
        names = ", ".join(f"`{region.name}`" for region in case.unjudged)
        reason = "the case names no expected file, and hooks are switched off"
        notes.append(f"no golden for {names}: {stale_because(instance) or reason}")
    return tuple(notes)


def _xmem_rows(row_format: RowFormat) -> int:
    places = REVISIONS[LIBRARY_DEFAULT].places
    if row_format.is_nx8:
        return places["xmem_meta"].register.count
    return places["xmem"].register.size // row_format.row_bytes
