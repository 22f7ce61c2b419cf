"""`[tables]`: its entries, and the tensors' table numbers."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from ipu_lang.diagnostics import did_you_mean, quoted
from ipu_lang.project.kernel.variables import FIXED_CRS, Instance
from ipu_lang.project.kernel_toml.definition import Table
from ipu_lang.project.kernel_toml.keys import TABLE_ENTRY
from ipu_lang.project.schema import ANY, Invalid, reporting, table_of, wrong
from ipu_lang.project.tensor_tables import TensorTable
from ipu_lang.project.toml_file import TomlEntry

TABLE_COUNT = 16

Sections = Mapping[int | None, Mapping[str, Table]]
"""The entries of each stage, counted from 0. Those under None hold for every program."""

_COUNTS = ("overhead_rows", "repetitions", "jump_back")


def declared_tables(instance: Instance) -> Sections:
    """Read `[tables]`, or what the hook gave in its place, and compute its numbers."""
    kernel, provided = instance.kernel, instance.selection.provided
    at, written = instance.at / "tables", kernel.tables["tables"]
    if "tables" in kernel.tables["kernel"]:
        at = instance.at / "kernel" / "tables"
        if "tables" in kernel.document.data:
            at.report("the kernel has both a `tables` hook and `[tables]`", "keep one of them")
        written = provided.tables if provided else {}
    sections: dict[int | None, dict[str, Table]] = {}
    for key, value in (table_of(ANY).read(written, at) or {}).items():
        if kernel.has_stages and (stage := re.fullmatch("stage([1-9][0-9]{0,5})", key)):
            entries = table_of(ANY).read(value, at / key) or {}
            sections[int(stage[1]) - 1] = dict(_entries(instance, entries, at / key))
        else:
            sections.setdefault(None, {}).update(_entries(instance, {key: value}, at))
    return sections


def _entries(instance: Instance, written: Table, at: TomlEntry) -> Iterator[tuple[str, Table]]:
    for name, value in written.items():
        if name not in instance.scope.bases:
            remedy = did_you_mean(name, instance.scope.bases)
            (at / name).report(f"{quoted(name)} in {at} is not a tensor", remedy)
        elif name in instance.shapes:
            entry: dict[str, Any] = TABLE_ENTRY.read(value, at / name) or {}
            if entry.get("whole_run") and entry.keys() & {"repetitions", "jump_back"}:
                problem = "`whole_run` excludes `repetitions` and `jump_back`"
                (at / name / "whole_run").report(problem)
            for key in (key for key in _COUNTS if key in entry):
                expression = entry.pop(key)
                with reporting(at / name / key):
                    if (count := instance.scope.whole(expression)) < 0:
                        raise wrong("at least 0", count)
                    entry[key] = count
            yield name, {**entry, "span": (at / name).key}


def overheads(sections: Sections) -> dict[str, int]:
    """The rows to reserve behind each tensor: the most that any stage needs."""
    largest: dict[str, int] = {}
    for entries in sections.values():
        for name, entry in entries.items():
            largest[name] = max(largest.get(name, 0), entry.get("overhead_rows", 0))
    return largest


def tensor_tables(
    instance: Instance, sections: Sections, placed: Mapping[str, range]
) -> tuple[TensorTable, ...]:
    """The tensors that the program reaches through a CR, in the order of `[abi]`."""
    stage = instance.selection.stage
    own = sections.get(stage.index if stage else None, {})
    entries = {**sections.get(None, {}), **own}
    spans = {name: (instance.at / role / name).key for role, name, _ in instance.kernel.tensors()}
    tables = {}
    for name, register in instance.registers.items():
        if name in placed and register.startswith("CR"):
            rows = placed[name]
            found = TensorTable(name, int(register[2:]), rows.start, len(rows), span=spans[name])
            tables[name] = replace(found, is_declared=name in entries, **entries.get(name, {}))
    # An older file may reach a tensor through an LR or a derived value.
    for name in own if instance.follows_table_rules else ():
        if name not in tables and name not in instance.switched_off:
            problem = f"`{name}` has an entry in `[tables]`, but is bound to no CR"
            found_at = replace(instance.at.diagnostic(problem), span=own[name]["span"])
            instance.at.document.diagnostics.append(found_at)
    return tuple(tables.values())


def table_numbers(instance: Instance, placed: Mapping[str, range]) -> dict[str, int]:
    """Number the tensors that are bound. Those of earlier stages keep their numbers."""
    stage = instance.selection.stage
    numbers = dict(stage.numbers) if stage else {}
    bound = {name: register for name, register in instance.registers.items() if name in placed}
    holders: dict[str, str] = {}
    for name in sorted(bound, key=lambda name: bound[name] not in FIXED_CRS):
        with reporting(instance.at / "abi" / name, f"`{name}`"):
            holder = holders.setdefault(bound[name], name)
            if placed[holder].start != placed[name].start:
                raise Invalid(f"shares {bound[name]} with `{holder}`, which starts at another row")
            numbers[name] = _number(name, bound[name], numbers.get(holder), numbers)
    return numbers


def _number(name: str, register: str, known: int | None, numbers: Mapping[str, int]) -> int:
    fixed = FIXED_CRS.get(register)
    if known is not None:
        if fixed not in (None, known):
            raise Invalid(f"is table {known} since an earlier stage, and {register} holds {fixed}")
        return known
    free = [number for number in range(TABLE_COUNT) if number not in numbers.values()]
    if fixed is not None and fixed not in free:
        raise Invalid(f"cannot be table {fixed}, which an earlier stage gave to another tensor")
    if not free:
        raise Invalid(f"needs one more than the machine's {TABLE_COUNT} tables")
    return free[0] if fixed is None else fixed
