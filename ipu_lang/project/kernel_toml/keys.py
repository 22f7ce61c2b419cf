"""The keys of `kernel.toml`, for validation and for its JSON Schema.

A key that only a run needs is `_deferred`: its mistakes do not stop assembly.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ipu_lang.project.hook import kernel_hook
from ipu_lang.project.limits import LIMITS
from ipu_lang.project.schema import (
    ANY,
    FLAG,
    PATH,
    RANGE,
    TEXT,
    Schema,
    ValueSchema,
    list_of,
    matching,
    number,
    one_of,
    table,
    table_of,
    wrong,
)
from ipu_lang.project.tensor_layout import FORMAT
from ipu_lang.project.toml_file import KERNEL_FILE, TomlEntry

TIERS: Mapping[str, Mapping[str, float]] = {
    "EXACT": {},
    "FP32_ORDER": {"rtol": 1e-5, "atol": 1e-6},
    "FP32_LONG": {"rtol": 1e-4, "atol": 1e-5},
    "TRANSCENDENT": {"rtol": 1e-3, "atol": 1e-4},
    "NX8_STEP": {"ulps": 1},
}


def kernel_schema() -> Schema:
    """The JSON Schema of `kernel.toml`."""
    header = {"$schema": "http://json-schema.org/draft-07/schema#", "title": KERNEL_FILE}
    return header | copy.deepcopy(KERNEL_TOML.schema)


def lenient(keys: Mapping[str, ValueSchema], *unchecked: str) -> ValueSchema:
    """A table whose unknown keys are only warnings, since later toolchains add keys."""
    unused = ANY.doc("Read by other tools. It has no effect here.")
    return table({**keys, **dict.fromkeys(unchecked, unused)}, unknown="warning")


def _deferred(kind: ValueSchema) -> ValueSchema:
    return replace(kind, convert=ANY.convert)


def _table_or(tabular: ValueSchema, other: ValueSchema) -> ValueSchema:
    def convert(value: object, at: TomlEntry) -> object:
        return (tabular if isinstance(value, Mapping) else other).convert(value, at)

    return ValueSchema({"anyOf": [tabular.schema, other.schema]}, convert)


def _expression(floats: bool) -> ValueSchema:
    def convert(value: object, _: TomlEntry) -> object:
        if type(value) in (int, str) or (floats and type(value) is float and math.isfinite(value)):
            return value
        raise wrong(f"{'a number' if floats else 'an integer'} or an expression in quotes", value)

    return ValueSchema({"type": ["number" if floats else "integer", "string"]}, convert)


def _formats(formats: tuple[object, ...]) -> object:
    if not formats:
        raise wrong("a list of at least one format", [])
    return formats


def _limits(given: Mapping[str, Any]) -> dict[str, float]:
    limits = {**TIERS[given.get("tier", "EXACT")], **given}
    return {key: limits[key] for key in LIMITS if key in limits}


EXPRESSION = _expression(floats=False)
FLOAT_EXPRESSION = _expression(floats=True)
FORMATS = list_of(FORMAT).then(_formats)
OWN_HOOK = kernel_hook()
FAMILY_HOOK = kernel_hook(in_family=True)

_TIER = one_of(TIERS)
TOLERANCE = _table_or(
    lenient({"tier": _TIER, **LIMITS}, "why"), _TIER.then(lambda tier: {"tier": tier})
).then(_limits)

_REGISTER = matching("[Cc][Rr](?:[0-9]|1[0-5])|[Ll][Rr](?:[0-9]|1[0-5])", "a CR or an LR").then(
    str.upper
)
_CONDITION = TEXT.doc("`bool` parameters with `not`, `and` and `or`. If false, this is left out.")
BINDING = _table_or(
    lenient(
        {
            "register": _REGISTER.doc("The CR or LR.", required=True),
            "offset": EXPRESSION.doc("Rows to add to a tensor's first row."),
            "when": _CONDITION,
        }
    ),
    _REGISTER.then(lambda register: {"register": register}),
)
TABLE_ENTRY = table(
    {
        "overhead_rows": EXPRESSION.doc("Rows past the tensor that the program also touches."),
        "repetitions": EXPRESSION.doc("How many times the program walks the table. Default 1."),
        "jump_back": EXPRESSION.doc("How far below its highest row so far a walk may reach."),
        "whole_run": FLAG.doc("The table is needed throughout the run."),
        "pending": TEXT.doc("Why the audit's errors for this table are not to fail it."),
        "also_via": list_of(TEXT).doc("Other bindings that reach the tensor."),
    }
)

_KERNEL = lenient(
    {
        "formats": FORMATS.doc("The formats in which each case runs.", required=True),
        "asm": PATH.doc("The source file, if it is not named after the folder."),
        "stages": _deferred(OWN_HOOK).doc("`fn(ctx)`, which runs several programs in turn."),
        "tables": _deferred(OWN_HOOK).doc("`fn(plan)`, which gives the contents of `[tables]`."),
        "keeps_mask": FLAG.doc("The kernel starts with the mask that the previous one left."),
    },
    "op",
    "cost",
)
_PARAMETER = lenient(
    {
        "type": one_of(("int", "float", "bool", "str")).doc("Its type.", required=True),
        "default": ANY.doc("Its value in a case that gives none."),
        "min": number().doc("Its lowest value."),
        "max": number().doc("Its highest value."),
        "multiple_of": number().doc("A number that must divide it."),
        "choices": list_of(ANY).doc("The values that it may have."),
    },
    "query_required",
)
_TENSOR = {
    "shape": list_of(EXPRESSION).doc("The dimensions: integers or expressions.", required=True),
    "when": _CONDITION,
    "row": _deferred(EXPRESSION).doc("A fixed first row. It may use `row_bytes`."),
    "after": _deferred(TEXT).doc("The tensor that this one is placed behind."),
}
_PACK = _deferred(TEXT).doc("A layout in the `pack.py` of the kernel, its family or the library.")
_INPUT = {
    "pack": _PACK,
    "range": _deferred(_table_or(table_of(RANGE), RANGE)).doc(
        "`[low, high]` of seeded data, or such pairs by format. Default: `[-1, 1]`."
    ),
}
_SCRATCH = {
    "fill": _deferred(FLOAT_EXPRESSION).doc("The value of every lane. Default 0."),
    "bytes": _deferred(FAMILY_HOOK).doc("`fn(plan)`, which gives the raw bytes of all rows."),
}
_CASE = table(
    {
        "formats": FORMATS.doc("The formats of this case, in place of the kernel's."),
        "inputs": _deferred(table_of(PATH)).doc("An `.npy` file for some of the inputs."),
        "generator": _deferred(FAMILY_HOOK).doc("`fn(plan, rng)`, which gives inputs by name."),
        "expected": _deferred(_table_or(table_of(PATH), FAMILY_HOOK)).doc(
            "By output, an `.npy` file, or `FILE.py:FUNCTION` for a `fn(plan)` that gives it."
        ),
        "tier": ANY.doc("Read by other tools. It has no effect here."),
    },
    rest=ANY,
)
_GOLDEN = {
    "reference": OWN_HOOK.doc("A PyTorch function of the inputs and the parameters."),
    "op": TEXT.doc("A function of `ipu_kernels.reference.ops`, in place of `reference`."),
    "tolerance": table_of(_deferred(TOLERANCE)).doc("By format or `nx8`: a tier, or limits."),
}
GOLDEN = table(_GOLDEN, rest=ANY)


def _tensors(own: Mapping[str, ValueSchema], description: str) -> ValueSchema:
    tensor = lenient({**_TENSOR, **own}, "store", "unit", "query_required")
    return table_of(tensor).doc(description)


SECTIONS = {
    "kernel": _KERNEL.doc("The kernel as a whole.", required=True),
    "params": table_of(_PARAMETER).doc("Parameters, which the template sees by name."),
    "derived": table_of(EXPRESSION).doc("Integers computed from the parameters."),
    "inputs": _tensors(_INPUT, "Tensors that are written to XMEM before the run."),
    "outputs": _tensors({"pack": _PACK}, "Tensors that are compared after the run."),
    "scratch": _tensors(_SCRATCH, "Rows for constants, masks and intermediate results."),
    "abi": table_of(BINDING).doc("The register of each tensor, parameter or derived value."),
    "tables": _deferred(table_of(_table_or(TABLE_ENTRY, table_of(TABLE_ENTRY)))).doc(
        "How the program walks each tensor. With stages: `[tables.stage1]` and so on."
    ),
    "cases": table_of(_CASE).doc("Test cases: parameter values, where lists multiply out."),
    "golden": _deferred(GOLDEN).doc("What computes the expected outputs, and the error allowed."),
    "benchmark": ANY.doc("Read by other tools. It has no effect here."),
}
KERNEL_TOML = lenient(SECTIONS).doc("A library kernel's parameters, tensors, registers and cases.")
