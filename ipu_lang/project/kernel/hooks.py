"""The hooks and data files that a library kernel's case names. `ipu_emu` calls the hooks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import field, replace
from pathlib import Path

from ipu_lang.paths import is_file, is_inside, link_targets
from ipu_lang.project.hook import Hook, is_hook
from ipu_lang.project.kernel.variables import Instance
from ipu_lang.project.kernel_toml.keys import FAMILY_HOOK, GOLDEN, OWN_HOOK
from ipu_lang.project.schema import PATH, Invalid, ValueSchema, one_of, table_of
from ipu_lang.project.toml_file import KERNEL_FILE, TomlEntry
from ipu_lang.records import record

_DEFAULT_GOLDEN = "reference"


@record
class KernelHooks:
    """Of the tensors that exist in the case. A `pack` is a name that only Python can look up."""

    generator: Hook | None = None
    expected: Mapping[str, Hook] = field(default_factory=dict)
    raw_bytes: Mapping[str, Hook] = field(default_factory=dict)
    reference: Hook | None = None
    op: str | None = None
    """The name of a shared golden, where there is no `reference`."""
    stages: Hook | None = None
    tables: Hook | None = None

    def __iter__(self) -> Iterator[Hook]:
        single = (self.generator, self.reference, self.stages, self.tables)
        yield from filter(None, (*single, *self.expected.values(), *self.raw_bytes.values()))


def hooks_of(instance: Instance) -> KernelHooks:
    """Mistakes in how they are written go to the instance's document."""
    kernel, case = instance.kernel, instance.selection.table

    def named(kind: ValueSchema, table: Mapping[str, object], at: TomlEntry) -> Hook | None:
        key = str(at.path[-1])
        return kind.read(table[key], at) if key in table else None

    raw_bytes = {
        name: named(FAMILY_HOOK, tensor, instance.at / "scratch" / name / "bytes")
        for name, tensor in kernel.tables["scratch"].items()
        if name in instance.shapes
    }
    golden = GOLDEN.read(kernel.tables["golden"], instance.at / "golden") or {}
    reference = golden.get("reference")
    if not (reference or "op" in golden) and is_file(kernel.folder / f"{_DEFAULT_GOLDEN}.py"):
        span = (instance.at / "golden").key
        reference = Hook(kernel.folder / f"{_DEFAULT_GOLDEN}.py", _DEFAULT_GOLDEN, span)
    return KernelHooks(
        generator=named(_INHERITED_HOOK, case, instance.case_at / "generator"),
        expected={n: hook for n, hook in expected_of(instance).items() if isinstance(hook, Hook)},
        raw_bytes={name: hook for name, hook in raw_bytes.items() if hook},
        reference=reference,
        op=None if reference else golden.get("op"),
        stages=named(OWN_HOOK, kernel.tables["kernel"], instance.at / "kernel" / "stages"),
        tables=named(OWN_HOOK, kernel.tables["kernel"], instance.at / "kernel" / "tables"),
    )


def input_files(instance: Instance) -> Mapping[str, Path]:
    files = table_of(_DATA_FILE, one_of(instance.kernel.tables["inputs"]))
    return files.read(instance.selection.table.get("inputs", {}), instance.case_at / "inputs") or {}


def expected_of(instance: Instance) -> Mapping[str, Path | Hook]:
    """The case's `expected`, by output. One hook in place of the table stands for every output."""
    outputs, at = instance.kernel.tables["outputs"], instance.case_at / "expected"
    written = instance.selection.table.get("expected", {})
    if is_hook(written):
        hook = _INHERITED_HOOK.read(written, at)
        named = dict.fromkeys(outputs, hook) if hook else {}
    else:
        named = table_of(ValueSchema({}, _file_or_hook), one_of(outputs)).read(written, at) or {}
    return {name: source for name, source in named.items() if name in instance.shapes}


def _inherited_hook(value: object, at: TomlEntry) -> Hook:
    """A file that the kernel lacks is looked for in its family's folder."""
    hook: Hook = FAMILY_HOOK.convert(value, at)
    folder = at.document.folder
    if hook.file.is_relative_to(folder) and not is_file(hook.file):
        in_family = folder.parent / hook.file.relative_to(folder)
        return replace(hook, file=in_family) if is_file(in_family) else hook
    return hook


def _data_file(value: object, at: TomlEntry) -> Path:
    if is_hook(value):
        raise Invalid("must be a data file", "a function gives inputs as the case's `generator`")
    path: Path = PATH.convert(value, at)
    folder = at.document.folder
    if not is_inside(path, [folder, *link_targets(folder / KERNEL_FILE, [folder])]):
        raise Invalid("leads out of the kernel's folder")
    return path


def _file_or_hook(value: object, at: TomlEntry) -> Path | Hook:
    return _inherited_hook(value, at) if is_hook(value) else _data_file(value, at)


_INHERITED_HOOK = ValueSchema({}, _inherited_hook)
_DATA_FILE = ValueSchema({}, _data_file)
