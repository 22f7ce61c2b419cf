"""The delimiters and keywords of Jinja and of assembly comments."""

from __future__ import annotations

import re

COMMENT_START = r"(?:#|//)"
COMMENT = re.compile(rf"{COMMENT_START}.*")
"""An assembly comment."""

IDENTIFIER = r"[^\W\d]\w*"
STRING = r""""[^"\\\n]*(?:\\.[^"\\\n]*)*"|'[^'\\\n]*(?:\\.[^'\\\n]*)*'"""
"""A string literal on one line."""

TAG_CLOSERS = {"{{": "}}", "{%": "%}", "{#": "#}"}
TAG_OPENER = re.compile(r"\{[{%#]")
BEFORE_KEYWORD = r"\{%[-+]?\s*"

BLOCK_KEYWORDS = frozenset(
    {"autoescape", "block", "call", "filter", "for", "if", "macro", "raw", "set", "with"}
)
"""Each opens a block that `end` plus the keyword closes, except a `set` that has a value."""
BRANCH_KEYWORDS = ("elif", "else")
IMPORT_KEYWORDS = ("include", "import", "from")
