"""The generated files of the Tree-sitter grammar: its words and its highlight queries."""

from __future__ import annotations

import json

from generate.words import words

_HEADER = "; Written by `make generate`.\n\n"
_CAPTURES = {
    "[(comment) (template_comment)]": "comment",
    "(label)": "label",
    "(mnemonic)": "keyword",
    "(register)": "variable.builtin",
    "(option)": "constant",
    "(number)": "number",
    '";;"': "punctuation.special",
    '[";" "," ":"]': "punctuation.delimiter",
    "(delimiter)": "punctuation.special",
    "[(tag) (keyword)]": "keyword.directive",
    "(constant)": "constant.builtin",
    "(variable)": "variable",
    "(function)": "function",
    "(string)": "string",
    '[(operator) "|"]': "operator",
    '["(" ")" "[" "]" "{" "}"]': "punctuation.bracket",
}
"""By the names that Neovim and Zed use."""
_IN_HELIX = {"number": "constant.numeric"}


def tree_sitter_files() -> dict[str, str]:
    return {
        "words.json": json.dumps(words()._asdict(), indent=2) + "\n",
        "queries/ipu/highlights.scm": _highlights({}),
        "queries/helix/highlights.scm": _highlights(_IN_HELIX),
    }


def _highlights(renamed: dict[str, str]) -> str:
    lines = (f"{pattern} @{renamed.get(name, name)}\n" for pattern, name in _CAPTURES.items())
    return _HEADER + "".join(lines)
