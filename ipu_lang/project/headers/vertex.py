"""The `{# ipu:vertex ... #}` header, and the variables of a vertex's template.

The editor renders a vertex from its header's samples. The graph runtime builds a `Vertex` with
the actual shapes and values, and passes `bind_vertex(vertex).variables` as `define`.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ipu_lang.diagnostics import did_you_mean, quoted
from ipu_lang.isa import Revision
from ipu_lang.isa.values import LANES
from ipu_lang.project.headers.launch_values import (
    Base,
    CrAllocator,
    DsBuilder,
    Half,
    Symbol,
    Term,
    clamp,
)
from ipu_lang.project.headers.parsing import Bindings, Header, as_text, from_text
from ipu_lang.project.schema import Invalid, chosen, literal_or_text, wrong
from ipu_lang.project.tensor_layout import Layout, Shape
from ipu_lang.records import record
from ipu_lang.templates.objects import TemplateObject

OPERAND_ROLES = ("input", "output", "constant", "temp")
FLOAT_LINE = "<floats>"
"""The name, in a `Base`, of the constant line that holds the float attributes."""

_PITCH = {"float32": 1, "int32": 1, "int8": 4}
_RESERVED = ("cr", "clamp", "dtype", "pitch", "tile_index")


@record
class VertexOperand:
    role: str
    """One of `OPERAND_ROLES`. An output named like an input is updated in place."""
    name: str
    dtype: str
    shape: Shape
    """Of one tile's shard."""


@record
class Attribute:
    name: str
    value: int | float | str
    per_call: bool = False
    """An integer that is known only at launch, so that `value` is never more than a sample."""


@record
class Vertex:
    operands: tuple[VertexOperand, ...]
    attributes: tuple[Attribute, ...] = ()


@record
class BoundVertex:
    variables: Mapping[str, object]
    crs: Mapping[int, Term]
    """What each launch must put in each CR. This fills up while the template renders."""
    floats: tuple[float, ...]
    """The lanes of `FLOAT_LINE`."""


def bind_vertex(vertex: Vertex, revision: Revision) -> BoundVertex:
    """The names that a vertex's template sees. Bind afresh for each assembly."""
    cr = CrAllocator()
    has_formats = "qf" in revision.packed

    def stored(name: str, home: str, members: Mapping[str, object]) -> _Stored:
        return _Stored(name, Base(home), cr, members, format_of(home) if has_formats else None)

    dtype = vertex.operands[0].dtype if vertex.operands else "float32"
    variables: dict[str, object] = {
        "cr": cr,
        "clamp": clamp,
        "dtype": dtype,
        "pitch": _PITCH[dtype],
        "tile_index": Symbol("tile_index"),
    }
    for operand in vertex.operands:
        lines = Layout().rows(operand.shape)
        members = {"shape": operand.shape, "lines": lines, "dtype": operand.dtype}
        variables.setdefault(operand.name, stored(operand.name, operand.name, members))
    floats: list[float] = []
    for attribute in vertex.attributes:
        name, value = attribute.name, attribute.value
        if attribute.per_call:
            variables[name] = Symbol(name)
        elif isinstance(value, float):
            variables[name] = stored(name, FLOAT_LINE, {"lane": len(floats)})
            floats.append(value)
        else:
            variables[name] = value
    if has_formats:
        variables = {"half": Half(cr), "ds": DsBuilder(cr), **variables}
    return BoundVertex(variables, cr.assigned, tuple(floats))


def format_of(operand: str) -> str:
    """Name the launch value that holds an operand's QF."""
    return f"{operand}.qf"


@dataclass(repr=False)
class _Stored(TemplateObject):
    """Something in XMEM. It takes a CR only if the template asks for its `base`."""

    name: str
    base: Base
    cr: CrAllocator
    members: Mapping[str, object] = field(default_factory=dict)
    qf: str | None = None

    def __post_init__(self) -> None:
        self.label = f"`{self.name}`"

    def names(self) -> tuple[str, ...]:
        return ("base", *(("qf",) if self.qf else ()), *self.members)

    def lookup(self, name: object) -> object:
        if name == "base":
            return self.cr.holding(self.base)
        if name == "qf" and self.qf:
            return self.cr.half_holding(self.qf)
        return self.members[str(name)] if name in self.names() else super().lookup(name)


def read_vertex(header: Header) -> tuple[Vertex, Bindings]:
    """The declaration, less its bad lines; and where its names are, with the errors."""
    found = Bindings()
    entries: list[VertexOperand | Attribute] = []
    for line in header.lines():
        match = re.fullmatch(r"(\w+)\s+([^\W\d]\w*)\s*:\s*(.*)", line.text)
        if match is None:
            remedy = "write one like `input x: float32[4, 256]` or `attribute scale: float = 2.0`"
            found.refuse(line, "this line declares no operand or attribute", remedy)
            continue
        role, name, declaration = match.groups()
        try:
            entry = _entry(role, name, declaration)
            _check_name(entry, entries)
        except Invalid as error:
            found.refuse(line, f"`{name}` {error.problem}", error.remedy)
            continue
        entries.append(entry)
        start = line.start + match.start(2)
        found.definitions.setdefault(name, line.source.span(start, start + len(name)))
    operands = tuple(entry for entry in entries if isinstance(entry, VertexOperand))
    return Vertex(operands, tuple(e for e in entries if isinstance(e, Attribute))), found


def bind_samples(header: Header, define: Mapping[str, object], revision: Revision) -> Bindings:
    """A plain define gives an attribute another sample. Any other replaces the variable."""
    vertex, found = read_vertex(header)
    others, attributes = dict(define), list(vertex.attributes)
    for index, attribute in enumerate(attributes):
        name = attribute.name
        if isinstance(others.get(name), str | int | float) and not attribute.per_call:
            try:
                value = _sample(type(attribute.value).__name__, as_text(others.pop(name)))
                attributes[index] = replace(attribute, value=value)
            except Invalid as error:
                found.refuse(found.definitions[name], f"`{name}` {error.problem}")
    sampled = bind_vertex(replace(vertex, attributes=tuple(attributes)), revision)
    return replace(found, variables={**sampled.variables, **others})


def _entry(role: str, name: str, declaration: str) -> VertexOperand | Attribute:
    roles = (*OPERAND_ROLES, "attribute", "scratchpad")
    if role not in roles:
        remedy = did_you_mean(role, roles) or f"the roles are {', '.join(roles)}"
        raise Invalid(f"has the unknown role {quoted(role)}", remedy)
    if role in OPERAND_ROLES:
        match = re.fullmatch(r"(\w+)\s*\[\s*((?:[1-9]\d{0,9}\s*(?:,\s*|(?=\])))*)\]", declaration)
        if match is None:
            raise Invalid("needs a dtype and a sample shape", "write one like `float32[4, 256]`")
        shape = tuple(map(int, re.findall(r"\d+", match[2])))
        return VertexOperand(role, name, chosen(match[1], _PITCH), shape)
    kind, _, sample = (part.strip() for part in declaration.partition("="))
    chosen(kind, ("int",) if role == "scratchpad" else ("int", "float", "bool", "str"))
    if not sample:
        raise Invalid("needs a sample value", f"write `{name}: {kind} = VALUE`")
    if isinstance(unquoted := literal_or_text(sample), str):
        sample = unquoted
    return Attribute(name, _sample(kind, sample), per_call=role == "scratchpad")


def _sample(kind: str, text: str) -> int | float | str:
    if kind != "float":
        value = from_text(kind, text)
        assert isinstance(value, int | str)
        return value
    try:
        return float(text)
    except ValueError:
        raise wrong("of type float", text) from None


def _check_name(entry: VertexOperand | Attribute, earlier: list[VertexOperand | Attribute]) -> None:
    if entry.name in _RESERVED:
        raise Invalid("is a reserved name", "call it something else")
    for other in earlier:
        if other.name != entry.name:
            continue
        is_output = isinstance(entry, VertexOperand) and entry.role == "output"
        if not (
            is_output and isinstance(entry, VertexOperand) and other == replace(entry, role="input")
        ):
            remedy = "only an output may repeat an input, with the same dtype and shape"
            raise Invalid("is already declared", remedy)
    floats = [e for e in (*earlier, entry) if isinstance(e, Attribute) and type(e.value) is float]
    if len(floats) > LANES:
        raise Invalid(f"does not fit in the line of {LANES} float attributes")
