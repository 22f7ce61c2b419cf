"""Unified diffs of source files."""

from __future__ import annotations

from difflib import unified_diff

from ipu_lang.diagnostics import printable_lines
from ipu_lang.source import Source


def unified(source: Source, text: str, name: str) -> str:
    before, after = (t.removesuffix("\n").split("\n") for t in (source.text, text))
    if not source.text.endswith("\n"):
        before[-1] += "\n\\ No newline at end of file"
        after[-1] += "\n\\ No newline at end of file" * (not text.endswith("\n"))
    return printable_lines("\n".join(unified_diff(before, after, name, name, lineterm="")))
