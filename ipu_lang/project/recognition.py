"""Telling our `ipu.toml` and `kernel.toml`, even broken ones, from other tools' files."""

from __future__ import annotations

import re
import tomllib
from itertools import islice
from pathlib import Path

from ipu_lang.diagnostics import closest
from ipu_lang.paths import files_under, is_file
from ipu_lang.project.tensor_layout import FORMAT_PATTERN
from ipu_lang.project.toml_file import KERNEL_FILE
from ipu_lang.source import Source
from ipu_lang.source_tree.lexical import COMMENT_START

# Patterns, as the text need not be valid TOML. A file must match each pattern of one group.
_KERNEL_SIGNATURES = (
    (r"^\s*\[kernel\b", rf"^\s*formats?\s*=\s*\[?\s*[\"']?(?:{FORMAT_PATTERN})\b"),
    (r"^\s*\[abi\b", r"=\s*[\"']?(?i:[cl]r)\d"),
)
_PROJECT_SIGNATURES = (
    (r"^\s*isa\s*=\s*[\"']?20\d\d\.\d\d",),
    (r"^\s*(?:\[+\s*cases?\b|case\s*=)", r"\bprogram\s*=.*\.(?i:asm|bin|mem)\b"),
)
_BUNDLE_END = re.compile(rf"^[ \t]*[^\s;].*[^\s;];;[ \t]*(?:{COMMENT_START}|\{{|$)", re.MULTILINE)
_MAX_FOLDERS = 50
_MAX_SOURCES = 20


def is_ours(path: Path) -> bool:
    """Tell whether a configuration file has our keys, or has IPU assembly beside it."""
    text, is_kernel = _text(path), path.name == KERNEL_FILE
    for signature in _KERNEL_SIGNATURES if is_kernel else _PROJECT_SIGNATURES:
        if all(re.search(pattern, text, re.MULTILINE) for pattern in signature):
            return True
    if not is_kernel and _has_only_isa(text):
        return True
    sources = files_under(path.parent, ".asm", max_folders=1 if is_kernel else _MAX_FOLDERS)
    return any(_BUNDLE_END.search(_text(source)) for source in islice(sources, _MAX_SOURCES))


def _has_only_isa(text: str) -> bool:
    """Tell whether the file's one key is `isa`, perhaps misspelt."""
    try:
        data = tomllib.loads(text)
    except (ValueError, RecursionError):
        return False
    return len(data) == 1 and closest(next(iter(data)), ["isa"]) is not None


def _text(path: Path) -> str:
    try:
        return Source.read(path).text if is_file(path) else ""
    except OSError:
        return ""
