"""The editors' files that follow from the revision tables and the configuration keys.

`make generate-extension` writes them, and a test checks that they are fresh.
"""

from __future__ import annotations

import json
from pathlib import Path

from generate.grammar import grammar
from generate.tree_sitter import tree_sitter_files
from ipu_debug.dap.launch_schema import launch_schema
from ipu_lang.project import json_schema
from ipu_lang.project.kernel_toml.keys import kernel_schema

EXTENSION = Path(__file__).parent.parent
TREE_SITTER = EXTENSION.parent / "tree-sitter-ipu"


def generated_files() -> dict[Path, str]:
    manifest = json.loads((EXTENSION / "package.json").read_text(encoding="utf-8"))
    (debugger,) = manifest["contributes"]["debuggers"]
    debugger["configurationAttributes"] = {"launch": launch_schema()}
    contents = {
        "package.json": manifest,
        "schemas/ipu.schema.json": json_schema(),
        "schemas/kernel.schema.json": kernel_schema(),
        "syntaxes/ipu.tmLanguage.json": grammar(),
    }
    return {
        EXTENSION / name: json.dumps(content, indent=2, ensure_ascii=False) + "\n"
        for name, content in contents.items()
    } | {TREE_SITTER / name: text for name, text in tree_sitter_files().items()}
