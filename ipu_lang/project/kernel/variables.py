"""The template variables of a library kernel's case: parameters, shapes and registers."""

from __future__ import annotations

import math
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

from ipu_lang.diagnostics import did_you_mean, quoted
from ipu_lang.project.expressions import ExpressionScope, Unavailable, holds
from ipu_lang.project.headers.parsing import Bindings, as_text, from_text
from ipu_lang.project.kernel_toml.definition import Kernel, Table
from ipu_lang.project.kernel_toml.variants import Selection
from ipu_lang.project.schema import Invalid, chosen, number, reporting, shown, wrong
from ipu_lang.project.tensor_layout import FORMAT, RowFormat, Shape
from ipu_lang.project.toml_file import TomlEntry
from ipu_lang.templates.objects import TemplateObject

_RUN_ONLY = "is known only once tensors are placed, so it may feed only `[abi]`"
FIXED_CRS = {"CR0": 0, "CR1": 1}
_TABLE_KEYS = {"tables", "keeps_mask"}


@dataclass
class Instance:
    """A selection, worked out as far as rendering needs."""

    selection: Selection
    format: RowFormat
    at: TomlEntry
    """The root of `kernel.toml`, in a document that holds only this instance's problems."""
    parameters: dict[str, Any] = field(default_factory=dict)
    scope: ExpressionScope = field(default_factory=ExpressionScope)
    shapes: dict[str, Shape] = field(default_factory=dict)
    """Of the tensors that exist in this case."""
    registers: dict[str, str] = field(default_factory=dict)
    """The bindings that exist in this case, like `"x": "CR7"`."""
    switched_off: dict[str, str] = field(default_factory=dict)
    """The false condition of each tensor and binding that does not."""

    @property
    def kernel(self) -> Kernel:
        return self.selection.kernel

    @property
    def case_at(self) -> TomlEntry:
        return self.at / "cases" / self.selection.key

    @property
    def abi(self) -> Table:
        stage = self.selection.stage
        abi: Table = self.kernel.tables["abi"]
        return stage.abi if stage and stage.abi is not None else abi

    @property
    def values(self) -> dict[str, Any]:
        """The parameters, with those of the stage."""
        return self.parameters | dict(self.selection.stage.params if self.selection.stage else {})

    @property
    def derived(self) -> dict[str, int]:
        """The derived values that do not depend on placement or on the format."""
        values = {name: self.scope.values.get(name) for name in self.kernel.tables["derived"]}
        return {name: int(value) for name, value in values.items() if isinstance(value, Fraction)}

    @cached_property
    def follows_table_rules(self) -> bool:
        """Whether CRs hold table numbers, and the kernel starts with garbage in its registers."""
        kernel = self.kernel
        if "tables" in kernel.document.data or kernel.tables["kernel"].keys() & _TABLE_KEYS:
            return not any(self.needs_flat_rows(*entry) for entry in kernel.tables["abi"].items())
        return False

    def needs_flat_rows(self, name: str, binding: Table) -> bool:
        """Tell whether a binding is of an LR, or has an offset, or uses `base()`."""
        from_base = set[str]()
        for key, expression in self.kernel.tables["derived"].items():
            text = str(expression)
            if re.search(r"\bbase\s*\(", text) or from_base.intersection(re.findall(r"\w+", text)):
                from_base.add(key)
        return binding["register"].startswith("LR") or "offset" in binding or name in from_base

    @property
    def bindable_names(self) -> list[str]:
        """Those that `[abi]` can give a value: tensors, parameters and derived values."""
        return [*self.scope.bases, *self.parameters, *self.kernel.tables["derived"]]

    def format_of(self, tensor: str) -> RowFormat:
        """A tensor's own format counts only in the mode that it belongs to."""
        own = self.kernel.tensor_formats.get(tensor, self.format)
        return own if own.mode == self.format.mode else self.format

    def tensor_of_qf(self, name: str) -> str | None:
        """The tensor whose format an undeclared binding like `qf_x` asks for."""
        tensor = name.removeprefix("qf_")
        return tensor if tensor != name and tensor in self.scope.bases else None

    def bindings(self) -> Bindings:
        tables = self.kernel.tables
        places = {name: self.at / "params" / name for name in tables["params"]}
        if self.kernel.has_stages:
            places |= {name: self.at / "derived" / name for name in tables["derived"]}
        places["format"] = self.at / "kernel" / "formats"
        for role, name, _ in self.kernel.tensors():
            places[f"shapes.{name}"] = self.at / role / name
        for name, register in self.registers.items():
            places[f"{register[:2].lower()}.{name}"] = self.at / "abi" / name
        is_open = bool(self.selection.stage and self.selection.stage.is_guessed)
        variables = {
            **(self.derived if self.kernel.has_stages else {}),
            **self.values,
            "format": self.format.name,
            "shapes": {name: list(shape) for name, shape in self.shapes.items()},
            "cr": Bank("cr", self.registers, self.switched_off, is_open),
            "lr": Bank("lr", self.registers, self.switched_off, is_open),
        }
        definitions = {name: place.key for name, place in places.items()}
        return Bindings(variables, definitions, list(self.at.document.diagnostics))


@dataclass(repr=False)
class Bank(TemplateObject):
    """`cr` or `lr`: the registers that `[abi]` binds, by name."""

    bank: str
    registers: Mapping[str, str]
    switched_off: Mapping[str, str]
    is_open: bool = False
    """Whether an unknown name gets a sample register."""

    def __post_init__(self) -> None:
        self.label = f"`{self.bank}`"

    def names(self) -> tuple[str, ...]:
        return tuple(n for n, r in self.registers.items() if r.lower().startswith(self.bank))

    def lookup(self, name: object) -> object:
        name = str(name)
        if name in self.names():
            return self.registers[name]
        if self.is_open:  # one of 2 to 14, the same for each use of the name
            return f"{self.bank.upper()}{2 + zlib.crc32(name.encode()) % 13}"
        if register := self.registers.get(name):
            raise ValueError(
                f"`{name}` is bound to {register}; write `{register[:2].lower()}.{name}`"
            )
        if condition := self.switched_off.get(name):
            raise ValueError(f"`{name}` has no register in this case: {quoted(condition)} is false")
        return super().lookup(name)


def instantiate(selection: Selection) -> Instance:
    """Never raises. Work stops after the first step that finds a problem, to avoid echoes."""
    instance = Instance(selection, selection.format, selection.kernel.document.fresh().root)
    for step in (_format, _parameters, _derived, _shapes, _registers):
        if not instance.at.document.diagnostics:
            step(instance)
    return instance


def _format(instance: Instance) -> None:
    selection, at = instance.selection, instance.at / "kernel" / "formats"
    if "format" in selection.define:
        listed = (
            *selection.kernel.tables["kernel"]["formats"],
            *selection.table.get("formats", ()),
        )
        with reporting(at, "the format"):
            name = chosen(str(selection.define["format"]), dict.fromkeys(f.name for f in listed))
            instance.format = FORMAT.convert(name, at)


def _parameters(instance: Instance) -> None:
    selection, problems = instance.selection, instance.at.document.diagnostics
    declared = selection.kernel.tables["params"]
    given = {name: instance.at / "params" for name in selection.define if name != "format"}
    for name, at in (given | {name: at for name, (_, at) in selection.values.items()}).items():
        if name not in declared:
            remedy = did_you_mean(name, declared) or f"it has {', '.join(declared) or 'none'}"
            problem = at.diagnostic(f"the kernel has no parameter {quoted(name)}", remedy)
            problems.append(replace(problem, code="template", span=at.key))
    for name, parameter in declared.items():
        at = instance.at / "params" / name
        value, written = selection.values.get(name, (parameter.get("default"), at / "default"))
        try:
            if name in ("cr", "lr", "format", "shapes"):
                raise Invalid("has a reserved name", "call it something else")
            if name in selection.define:
                written = at
                value = _from_define(parameter["type"], selection.define[name], at)
            if value is None:
                remedy = f"give it a `default`, or a value in `[cases.{selection.key}]`"
                raise Invalid("has no value", remedy)
            instance.parameters[name] = _checked(value, parameter, at)
        except Invalid as error:
            problem = written.diagnostic(f"parameter `{name}` {error.problem}", error.remedy)
            problems.append(replace(problem, code="template"))


def _from_define(kind: str, value: object, at: TomlEntry) -> object:
    return number().convert(value, at) if kind == "float" else from_text(kind, as_text(value))


def _checked(value: Any, parameter: Table, at: TomlEntry) -> object:
    kind = parameter["type"]
    if kind == "float" and type(value) in (int, float):
        value = number().convert(value, at)
    if type(value).__name__ != kind:
        raise wrong(f"of type {kind}", value)
    if "choices" in parameter and value not in parameter["choices"]:
        raise wrong(f"one of {', '.join(map(shown, parameter['choices']))}", value)
    if kind in ("int", "float"):
        if value < parameter.get("min", -math.inf):
            raise wrong(f"at least {parameter['min']:.15g}", value)
        if value > parameter.get("max", math.inf):
            raise wrong(f"at most {parameter['max']:.15g}", value)
        if (step := parameter.get("multiple_of")) and Fraction(value) % Fraction(step):
            raise wrong(f"a multiple of {step:.15g}", value)
    return value


def _derived(instance: Instance) -> None:
    kernel, scope = instance.kernel, instance.scope
    scope.values = dict.fromkeys(("row_bytes", "case_qf"), _RUN_ONLY)
    scope.bases = {name: _RUN_ONLY for _, name, _ in kernel.tensors()}
    scope.values |= {n: Fraction(v) for n, v in instance.parameters.items() if isinstance(v, int)}
    derive(scope, kernel.tables["derived"], instance.at / "derived", _RUN_ONLY)


def derive(scope: ExpressionScope, derived: Table, at: TomlEntry, reason: str) -> None:
    """Add what can be computed. A value that needs an unavailable one gets the `reason`."""
    for name, expression in derived.items():
        value: Fraction | str = reason
        try:
            value = Fraction(scope.whole(expression))
        except Unavailable:
            pass
        except Invalid as error:
            error.report(at / name)
        scope.values[name] = value


def _exists(instance: Instance, name: str, entry: Table, at: TomlEntry) -> bool:
    flags = {key: value for key, value in instance.parameters.items() if isinstance(value, bool)}
    with reporting(at / "when"):
        if "when" not in entry or holds(entry["when"], flags):
            return True
        instance.switched_off[name] = entry["when"]
    return False


def _shapes(instance: Instance) -> None:
    for role, name, tensor in instance.kernel.tensors():
        at = instance.at / role / name
        if not _exists(instance, name, tensor, at):
            continue
        if name in instance.shapes:
            at.report(f"there is already a tensor {quoted(name)}")
        shape = []
        for index, dimension in enumerate(tensor["shape"]):
            with reporting(at / "shape" / index):
                shape.append(instance.scope.whole(dimension))
                if shape[-1] < 1:
                    raise wrong("positive", shape[-1])
        instance.shapes[name] = tuple(shape)


def _registers(instance: Instance) -> None:
    """A name that has no value still has its register, so that the kernel assembles."""
    values = instance.values
    for name, binding in instance.abi.items():
        at, register = instance.at / "abi" / name, binding["register"]
        is_tensor, value = name in instance.scope.bases, values.get(name)
        if not is_tensor and (register in FIXED_CRS or "offset" in binding):
            problem = f"`{name}` is not a tensor, so it can have neither CR0, CR1 nor an `offset`"
            at.report(problem, did_you_mean(name, instance.scope.bases))
        elif not is_tensor and isinstance(value, str):
            at.report(f"`{name}` is text, which no register can hold")
        elif not is_tensor and isinstance(value, float) and register.startswith("LR"):
            at.report(f"`{name}` is a float, which only a CR can hold")
        elif (not is_tensor or name in instance.shapes) and _exists(instance, name, binding, at):
            instance.registers[name] = register
