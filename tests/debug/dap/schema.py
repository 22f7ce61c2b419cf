"""The protocol's own schema, which belongs to Microsoft and is no part of this repository."""

import json
from functools import cache

from jsonschema import Draft4Validator

from tests.conftest import SHARED

FILE = SHARED / "data" / "debugAdapterProtocol.json"


def validate(message):
    """Do nothing without the shared folder, and fail if that lacks the schema."""
    if not SHARED.is_dir():
        return
    kind = message["type"].capitalize()
    name = message.get("event") or message["command"]
    name = "Error" if message.get("success") is False else name[:1].upper() + name[1:]
    _validator(kind if name.startswith("Ipu/") else name + kind).validate(message)


@cache
def _validator(name):
    return Draft4Validator({"$ref": f"#/definitions/{name}", "definitions": _definitions()})


@cache
def _definitions():
    """Closed to unknown keys, as the schema itself would let a misspelt one pass."""
    definitions = json.loads(FILE.read_bytes())["definitions"]

    def merged(schema):
        if "allOf" not in schema:
            return schema
        base, own = schema["allOf"]
        base = merged(definitions[base["$ref"].rpartition("/")[2]])
        return {
            "type": "object",
            "properties": base["properties"] | own.get("properties", {}),
            "required": sorted({*base.get("required", ()), *own.get("required", ())}) or None,
        }

    def closed(schema):
        schema = {key: value for key, value in merged(schema).items() if value is not None}
        if "properties" not in schema:
            return schema
        properties = {key: closed(value) for key, value in schema["properties"].items()}
        return {"additionalProperties": False, **schema, "properties": properties}

    return {name: closed(schema) for name, schema in definitions.items()}
