"""The attributes of a `launch` request. The extension's schema is generated from them."""

from __future__ import annotations

from collections.abc import Mapping

from ipu_emu.engines.tiering import ENGINES
from ipu_lang.project import CASE_KEYS
from ipu_lang.project.schema import (
    FLAG,
    PATH,
    TEXT,
    Schema,
    ValueSchema,
    list_of,
    one_of,
    table_of,
    wrong,
)
from ipu_lang.project.toml_file import TomlEntry


def _word(value: object, _: TomlEntry) -> str:
    if type(value) not in (str, int, float) or "\0" in str(value):
        raise wrong("text", value)
    return str(value)


_WORD = ValueSchema({"type": "string"}, _word)

CASE_ATTRIBUTES = tuple(key for key in CASE_KEYS if key != "name")
"""A configuration's `name` is the client's own."""

OWN_ATTRIBUTES: Mapping[str, ValueSchema] = {
    "case": TEXT.doc("A case of `ipu.toml` or `kernel.toml`. By default, the program's first."),
    "script": PATH.doc("A Python file that uses the emulator. Each of its runs is debugged."),
    "module": TEXT.doc("A Python module to run in place of a `script`, such as `pytest`."),
    "argv": list_of(_WORD).doc("The command-line arguments of the `script` or `module`."),
    "cwd": PATH.doc("The working directory, for relative paths and the search for sources."),
    "env": table_of(_WORD).doc("Environment variables to set."),
    "include": list_of(PATH).doc("More folders to search for `include` and `import`."),
    "engine": one_of(ENGINES).doc("The execution engine. The default is `auto`."),
    "stopOnEntry": FLAG.doc("Stop before the first bundle of the first run."),
    "stopOnMismatch": FLAG.doc("If a case fails, stop at the store of its first wrong result."),
    "noDebug": FLAG.doc("Run without stopping anywhere."),
}


def launch_schema() -> Schema:
    kinds = {key: CASE_KEYS[key] for key in CASE_ATTRIBUTES} | dict(OWN_ATTRIBUTES)
    properties = {key: kind.schema for key, kind in kinds.items()}
    properties["args"] = {
        "description": "The arguments of the `app`; or, as a list, the same as `argv`.",
        "anyOf": [properties["args"], properties["argv"]],
    }
    return {"properties": properties}
