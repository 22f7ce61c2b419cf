"""Refusing an output that cannot or must not be written: before a long run, and not after it."""

from __future__ import annotations

import errno
import os
from collections.abc import Collection, Iterable
from pathlib import Path

import click

from ipu_lang.diagnostics import quoted
from ipu_lang.project.paths import same_file

_WRITTEN_BY_HAND = (".asm", ".j2", ".py", ".toml")


def check_outputs(
    outputs: Iterable[Path | None], inputs: Collection[Path], *, are_sources: bool = False
) -> None:
    """Raises `OSError` or `click.UsageError`. None stands for an option that is not given."""
    earlier: list[Path] = []
    for output in filter(None, outputs):
        name = quoted(output.name)
        if output.is_dir() or not output.parent.is_dir():
            code = errno.EISDIR if output.is_dir() else errno.ENOENT
            raise OSError(code, os.strerror(code), os.fspath(output))
        if output.exists() and not output.is_file():
            continue  # a device or a pipe has nothing to lose
        if any(same_file(output, file) for file in inputs):
            raise click.UsageError(f"{name} is an input, and would be overwritten")
        if output.exists() and output.suffix.lower() in _WRITTEN_BY_HAND and not are_sources:
            raise click.UsageError(f"{name} is a source file, and would be overwritten")
        if any(same_file(output, file) for file in earlier):
            raise click.UsageError(f"{name} is named for two outputs")
        earlier.append(output)
