"""The syntax of option values: `NAME=VALUE`, `FILE@ADDRESS` and `FILE@ADDRESS:BYTES`."""

from __future__ import annotations

import re
import tomllib
from pathlib import Path
from typing import Any

import click

from ipu_lang.diagnostics import quoted
from ipu_lang.paths import absolute
from ipu_lang.project import literal_or_text
from ipu_lang.project.hook import is_hook
from ipu_lang.project.schema import parse_integer
from ipu_lang.project.tensor_layout import FORMAT_PATTERN
from ipu_lang.records import record


@record
class Dump:
    file: Path
    entry: dict[str, Any]
    """Its place and type, with the keys of an entry of `expect`."""
    size: int | None
    """In bytes. None for all of a named region."""


class _Syntax(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """A value whose `name` shows its form, and whose parts are the groups of a pattern."""

    def __init__(self, form: str, pattern: str, build: Any) -> None:
        self.name, self._pattern, self._build = form, pattern, build

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return self.name

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        match = re.fullmatch(self._pattern, value, re.DOTALL)
        if not (result := match and self._build(*match.groups())):
            form = param.metavar if param and param.metavar else self.name
            self.fail(f"{quoted(value)} is not of the form {form}", param, ctx)
        return result


def _entry(file: str, place: str, kind: str | None) -> dict[str, Any]:
    entry = {"function" if is_hook(file) else "file": file}
    if place.startswith("row="):
        entry["row"] = place.removeprefix("row=")
    else:
        entry["name" if place.isidentifier() else "address"] = place
    if kind:
        entry["format" if re.fullmatch(FORMAT_PATTERN, kind) else "dtype"] = kind
    return entry


def _entry_or_table(table: str | None, *parts: Any) -> dict[str, Any] | None:
    """An inline TOML table has the keys of an entry in ipu.toml."""
    if table is None:
        return _entry(*parts)
    try:
        return dict(tomllib.loads(f"entry = {table}")["entry"])
    except (ValueError, RecursionError):
        return None


def _dump(file: str, place: str, count: str | None, kind: str | None) -> Dump | None:
    size = parse_integer(count) if count else None
    if (count is None and place.isidentifier()) or (size and size > 0):
        return Dump(absolute(Path(file)), _entry(file, place, kind), size)
    return None


ASSIGNMENT = _Syntax(
    "NAME=VALUE", r"\s*([^=\s]+)\s*=(.*)", lambda name, text: (name, literal_or_text(text))
)
PLACED_FILE = _Syntax("FILE@ADDRESS[:TYPE]", r"(\{.*\})|(.+)@([^@:]+)(?::(\w+))?", _entry_or_table)
DUMP = _Syntax("FILE@ADDRESS:BYTES[:TYPE]", r"(.+)@([^@:]+)(?::(\d\w*))?(?::([a-z]\w*))?", _dump)

NAMED_FILE = _Syntax("NAME=FILE.npy", r"([^=]+)=(.+)", lambda name, file: (name, Path(file)))
NAMED_SHAPE = _Syntax(
    "NAME=1x128",
    r"(.+)=[\[(]?([0-9]{1,18}(?: ?[xX,] ?[0-9]{1,18})*),?[\])]?",
    lambda name, sizes: (name, tuple(map(int, re.findall("[0-9]+", sizes)))),
)
