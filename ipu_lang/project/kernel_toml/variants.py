"""The cases that a library kernel lists: each combination of parameters, format and variant."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import field, replace
from typing import Any

from ipu_lang.diagnostics import Diagnostic, closest, did_you_mean, quoted
from ipu_lang.paths import is_file
from ipu_lang.project.combinations import combinations, name_suffix
from ipu_lang.project.kernel_toml.definition import Kernel, Table
from ipu_lang.project.kernel_toml.keys import FORMATS, lenient
from ipu_lang.project.schema import ANY, TEXT, Invalid, list_of, table, table_of
from ipu_lang.project.tensor_layout import Layout, RowFormat
from ipu_lang.project.toml_cache import cached_loader
from ipu_lang.project.toml_file import Reader, TomlDocument, TomlEntry
from ipu_lang.records import record
from ipu_lang.source import Span

_NOT_PARAMETERS = ("formats", "inputs", "expected", "generator", "tier")
_VARIANT = lenient(
    {
        "name": replace(TEXT, required=True),
        "template": replace(TEXT, required=True),
        "params": table_of(ANY),
        "formats": FORMATS,
        "cases": list_of(TEXT),
    },
    "op",
    "cost",
)
_REGISTRY_FILE = "registry.toml"
_REGISTRY = table({"kernel": list_of(ANY)}, rest=ANY)


@record
class Provided:
    """What a kernel's hooks gave, by tensor. Only a run has it."""

    layouts: Mapping[str, Layout] = field(default_factory=dict)
    data: Mapping[str, Callable[[], Any]] = field(default_factory=dict)
    """The generator's inputs, and the raw bytes of scratch."""
    missing: Mapping[str, Diagnostic] = field(default_factory=dict)
    """Why a `pack` or `bytes` could not be loaded."""
    tables: object = field(default_factory=dict)
    """The contents of `[tables]`, not yet checked."""


@record
class Stage:
    """One program of a kernel that has `stages`."""

    index: int = 0
    params: Table = field(default_factory=dict)
    """Further template variables."""
    abi: Table | None = None
    """In place of `[abi]`, and in the same form."""
    numbers: Mapping[str, int] = field(default_factory=dict)
    """The table numbers that earlier stages gave to tensors."""
    is_guessed: bool = False
    """Whether only running the hook would tell its `abi`, so that any name may be bound."""


@record
class Selection:
    """One case of a kernel, before anything is computed from it."""

    kernel: Kernel
    name: str
    """What the user chooses it by: `[VARIANT/]CASE[@FORMAT]`, with no mark for the first format."""
    key: str
    """The name of its table in `[cases]`."""
    seed_name: str
    """`KERNEL/CASE`, from which its data is seeded."""
    format: RowFormat
    values: Mapping[str, tuple[object, TomlEntry]]
    """The parameters that the files set, each with its place."""
    define: Mapping[str, object] = field(default_factory=dict)
    """The user's parameters, as text or values; also `format`."""
    given: Mapping[tuple[str, str], Table] = field(default_factory=dict)
    """The user's files, by keys like `("load", "x")` and `("expect", "y")`."""
    overrides: tuple[tuple[Mapping[str, Any], TomlEntry], ...] = ()
    """The user's other settings, to lay over the case whenever it is worked out again."""
    span: Span | None = None
    """The case of `ipu.toml` that extends this one, if any."""
    provided: Provided | None = None
    stage: Stage | None = None

    def given_for(self, role: str, name: str) -> Table:
        return self.given.get(("expect" if role == "outputs" else "load", name), {})

    @property
    def table(self) -> Table:
        case: Table = self.kernel.tables["cases"].get(self.key, {})
        return case

    @property
    def at(self) -> TomlEntry:
        return self.kernel.document.root / "cases" / self.key


def selections(kernel: Kernel, read: Reader, problems: list[Diagnostic]) -> Iterator[Selection]:
    """The default first. Later cases and the registry are read only if iteration reaches them."""
    yield from _cases(kernel, {}, kernel.document.root, problems)
    path = kernel.folder.parent / _REGISTRY_FILE
    if not is_file(path):
        return
    shared, entries = _load_registry(path, read)
    registry = shared.fresh()
    for index in entries.get(kernel.folder.name, ()):
        at = registry.root / "kernel" / index
        if "name" in (variant := _VARIANT.read(registry.data["kernel"][index], at)):
            yield from _cases(kernel, variant, at, problems)
    problems += [*shared.diagnostics, *registry.diagnostics]


def misspelt_templates(kernel: Kernel, read: Reader) -> Iterator[Diagnostic]:
    """Warn of each variant whose `template` names no kernel, and most resembles this one."""
    path = kernel.folder.parent / _REGISTRY_FILE
    if not is_file(path):
        return
    registry, entries = _load_registry(path, read)
    family = sorted(entry.name for entry in path.parent.iterdir())
    for template in sorted(entries.keys() - set(family)):
        if closest(template, family) == kernel.folder.name:
            problem = f"the family has no kernel {quoted(template)}, so this variant never runs"
            remedy = f"did you mean `{kernel.folder.name}`?"
            for index in entries[template]:
                found = (registry.root / "kernel" / index / "template").diagnostic(problem, remedy)
                yield replace(found, severity="warning")


def _index_registry(registry: TomlDocument) -> tuple[TomlDocument, Mapping[str, list[int]]]:
    """Find the positions of each template's variants."""
    entries: dict[str, list[int]] = {}
    for index, entry in enumerate(_REGISTRY.read(registry.data, registry.root).get("kernel", ())):
        if isinstance(entry, Mapping) and isinstance(template := entry.get("template"), str):
            entries.setdefault(template, []).append(index)
    return registry, entries


_load_registry = cached_loader(_index_registry)


def _cases(
    kernel: Kernel, variant: Table, variant_at: TomlEntry, problems: list[Diagnostic]
) -> Iterator[Selection]:
    cases = {"default": {}} | kernel.tables["cases"]
    fixed = {k: (v, variant_at / "params" / k) for k, v in variant.get("params", {}).items()}
    prefix = f"{variant['name']}/" if variant else ""
    for key in variant.get("cases", cases):
        if key not in cases:
            problem = f"{kernel.folder.name} has no case {quoted(key)}"
            problems.append((variant_at / "cases").diagnostic(problem, did_you_mean(key, cases)))
            continue
        formats = cases[key].get("formats") or kernel.tables["kernel"].get("formats", ())
        formats = [f for f in formats if f in variant.get("formats", formats)]
        at = kernel.document.root / "cases" / key
        own = {k: v for k, v in cases[key].items() if k not in _NOT_PARAMETERS and k not in fixed}
        for suffix, values in _combinations(own, at, problems):
            seed_name = f"{variant.get('name', kernel.folder.name)}/{key}{suffix}"
            for index, row_format in enumerate(formats):
                name = f"{prefix}{key}{suffix}{f'@{row_format.name}' if index else ''}"
                yield Selection(kernel, name, key, seed_name, row_format, values | fixed)


def _combinations(
    parameters: Table, at: TomlEntry, problems: list[Diagnostic]
) -> Iterator[tuple[str, dict[str, tuple[object, TomlEntry]]]]:
    """Multiply the lists out, last key fastest, each with a name suffix like `[rows=2,s=0.5]`."""
    lists = {key: value for key, value in parameters.items() if isinstance(value, list)}
    single = {key: (value, at / key) for key, value in parameters.items() if key not in lists}
    try:
        for indices in combinations(lists):
            picked = {key: (lists[key][index], at / key / index) for key, index in indices.items()}
            yield name_suffix({key: value for key, (value, _) in picked.items()}), single | picked
    except Invalid as error:
        problems.append(at.diagnostic(f"the lists of {at} {error.problem}"))
