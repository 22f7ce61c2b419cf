"""Unified diffs of source files."""

from __future__ import annotations

import re
import sys
from difflib import unified_diff
from pathlib import Path

import click

from ipu_cli.output import report
from ipu_lang.files import encoded_like
from ipu_lang.source import DecodedFile, Source


def unified(source: Source, text: str, name: str) -> str:
    """Return a diff for reading, with no control characters."""
    return report.printable_lines(_diff(source.text, text, name).removesuffix("\n"))


def echo_patch(source: Source, text: str, name: str) -> None:
    """Print a diff. In a pipe or a file it has the file's own bytes, so that `patch` applies it."""
    assert source.path
    before = source.path.read_bytes()
    if sys.stdout.isatty() or b"\0" in before:  # `patch` cannot handle UTF-16
        report.echo(unified(source, text, name))
        return
    # Latin-1 takes any bytes through `difflib` unchanged.
    parts = before, encoded_like(DecodedFile.of(before), text), Path(name).as_posix().encode()
    click.echo(_diff(*(part.decode("latin-1") for part in parts)).encode("latin-1"), nl=False)


def _diff(before: str, after: str, name: str) -> str:
    old, new = (re.findall(r".*\n|.+", text) for text in (before, after))
    # `patch` takes a name to end at the first space, unless a tab follows it.
    label = name + "\t" * (" " in name)
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
        for line in unified_diff(old, new, label, label)
    )
