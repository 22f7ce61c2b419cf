import json
import re
import tomllib

import jsonschema
import pytest
from generate import EXTENSION, generated_files

MANIFEST = json.loads((EXTENSION / "package.json").read_text(encoding="utf-8"))


def test_generated_files_are_fresh():
    files = generated_files()
    stale = [path.name for path in files if path.read_text(encoding="utf-8") != files[path]]
    assert not stale, "run `make generate-extension`"


def test_the_schema_judges_ipu_toml():
    schema = json.loads((EXTENSION / "schemas/ipu.schema.json").read_text(encoding="utf-8"))
    text = (EXTENSION.parent / "tests/integration/vscode/kernels/ipu.toml").read_text(
        encoding="utf-8"
    )
    jsonschema.validate(tomllib.loads(text), schema)
    with pytest.raises(jsonschema.ValidationError, match="'lode' was unexpected"):
        jsonschema.validate(tomllib.loads(text.replace("load", "lode")), schema)


def test_launch_snippets_use_documented_attributes():
    (debugger,) = MANIFEST["contributes"]["debuggers"]
    attributes = debugger["configurationAttributes"]["launch"]["properties"]
    bodies = [snippet["body"] for snippet in debugger["configurationSnippets"]]
    used = {key for body in bodies + debugger["initialConfigurations"] for key in body}
    assert used - {"type", "request", "name"} <= set(attributes)
    assert all(attribute["description"] for attribute in attributes.values())


def test_the_extension_has_the_version_of_its_wheel():
    project = tomllib.loads((EXTENSION.parent / "pyproject.toml").read_text(encoding="utf-8"))
    assert MANIFEST["version"] == project["project"]["version"]


def test_the_manual_lists_every_command_and_setting():
    manual = (EXTENSION.parent / "docs/editors.md").read_text(encoding="utf-8")
    titles = [command["title"] for command in MANIFEST["contributes"]["commands"]]
    settings = MANIFEST["contributes"]["configuration"]["properties"]
    assert [name for name in (*titles, *settings) if name not in manual] == []


def test_the_lock_file_names_no_registry():
    lock = (EXTENSION / "package-lock.json").read_text(encoding="utf-8")
    assert not re.search('"resolved":', lock)
