"""Public names are promises. After adding one on purpose, run this file to list it."""

import ast
import dataclasses
import enum
import importlib
import inspect
import re
from functools import cache
from pathlib import Path

import click
import pytest

from tests.conftest import ROOT

LISTING = Path(__file__).with_name("public_api.txt")
RELEASED = sorted(ROOT.glob("tests/fixtures/*/public_api.txt"))
DOCS = ROOT / "docs"

_HOST = "emulator debug_cli execute ipu ipu_config ipu_math ipu_state nx8 regfile stats xmem"
PAGES = {
    "python-api.md": [
        "ipu_lang",
        *(f"ipu_emu.{name}" for name in _HOST.split()),
        "ipu_emu",
        *("ipu_apps.base", "ipu_apps.fully_connected", "ipu_as.lark_tree", "ipu_as.label"),
    ],
    "hardware-verification.md": [
        *("ipu_emu.reference", "ipu_emu.commit", "ipu_emu.errors"),
        *(f"ipu_isa.{name}" for name in ("cr_halves", "faults", "formats", "nx8", "trace_schema")),
    ],
    "profiling.md": ["ipu_emu.profiling"],
    "graphs.md": ["ipu_graph"],
    "models.md": ["ipu_graph.onnx"],
}
"""The public modules. Of their classes, what the page shows as code is public."""


def test_the_listing_is_up_to_date():
    assert listing().splitlines() == LISTING.read_text("utf-8").splitlines()


def test_the_listing_keeps_every_released_line():
    assert entries(*RELEASED) - entries(LISTING) == set()


@pytest.mark.parametrize(
    ("function", "lines"),
    [
        (lambda value: 0, ["(value)"]),
        (lambda value, a=1, *, b=2: 0, ["(value)", "    + a=1", "    + *, b=2"]),
        (lambda value, required: 0, ["(value, required)"]),
        (lambda a=1, value=2: 0, ["(a=1, value=2)"]),
        (lambda renamed: 0, ["(renamed)"]),
    ],
)
def test_only_a_compatible_new_parameter_gets_its_own_line(function, lines):
    path = "ipu_emu.ipu_config.decode_dstructure"
    assert [line.removeprefix(path) for line in signature_lines(path, function)] == lines


def test_the_manual_has_every_name():
    modules = map(importlib.import_module, PAGES["python-api.md"])
    assert {name for module in modules for name in exports(module)} <= shown_on("python-api.md")


def listing():
    seen = {}
    sections = [
        module_lines(importlib.import_module(name), shown_on(page), seen)
        for page, names in PAGES.items()
        for name in names
    ]
    return "\n\n".join(map("\n".join, [*sections, command_lines()])) + "\n"


@cache
def shown_on(page):
    """The words in its code, and also `name(` for each that is called."""
    code = " ".join(re.findall(r"`+([^`]+)`+", (DOCS / page).read_text("utf-8")))
    return {*re.findall(r"\w+", code), *re.findall(r"\w+\(", code)}


def exports(module):
    """Its `__all__`, or else the names without an underscore that it defines itself."""
    if hasattr(module, "__all__"):
        return sorted(module.__all__)
    nodes = ast.parse(inspect.getsource(module)).body
    named = (node for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef))
    targets = (t for node in nodes if isinstance(node, ast.Assign) for t in node.targets)
    names = [node.name for node in named] + [t.id for t in targets if isinstance(t, ast.Name)]
    return sorted(name for name in names if not name.startswith("_"))


def module_lines(module, shown, seen):
    for name in exports(module):
        value, path = getattr(module, name), f"{module.__name__}.{name}"
        if name not in shown and not hasattr(module, "__all__"):
            continue
        if inspect.ismodule(value):
            yield from module_lines(value, shown, seen)
        elif not (inspect.isclass(value) or inspect.isfunction(value)):
            yield f"{path} = {value}" if isinstance(value, int) else path
        elif seen.setdefault(value, path) != path:
            yield f"{path} is {seen[value]}"
        elif inspect.isclass(value):
            yield from class_lines(path, value, shown)
        else:
            yield from signature_lines(path, value)


def class_lines(path, cls, shown):
    if issubclass(cls, enum.Enum):
        yield f"{path}: {', '.join(f'{member.name} = {member.value!r}' for member in cls)}"
        return
    if issubclass(cls, BaseException):
        bases = (base.__name__ for base in cls.__mro__[1:-2] if base.__module__ == "builtins")
        yield f"{path}: {', '.join(bases)}"
    elif f"{cls.__name__}(" in shown and ("", path) not in entries(*RELEASED):
        yield from signature_lines(path, cls)
    else:
        yield path
    fields = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    names = {*vars(cls), *(field.name for field in fields)} & shown
    for name in sorted(name for name in names if not name.startswith("_")):
        member = getattr(cls, name, None)
        if is_method(member):
            yield from signature_lines(f"    .{name}", member, owner=path)
        else:
            yield f"    .{name}"


def is_method(member):
    return inspect.isfunction(member) or inspect.ismethod(member)


@cache
def entries(*files):
    """Return each line with its owner: the class or command above it, if it is indented."""
    found = set()
    owner = ""
    for line in (line for file in files for line in file.read_text("utf-8").splitlines()):
        if line.startswith(" "):
            found.add((owner, line))
        else:
            found.add(("", line))
            owner = re.split("[(:]", line)[0]
    return found


def signature_lines(name, function, owner=""):
    """List the released signature, then each optional parameter added since on its own line."""
    kept = parameters_of(function)
    added = []
    while (owner, name + written(kept)) not in entries(*RELEASED):
        # A positional parameter can be added only after the other positional ones.
        named = [p for p in kept if p.kind == p.KEYWORD_ONLY]
        positional = [p for p in kept if p.kind < p.KEYWORD_ONLY]
        new = [p for p in positional[-1:] + named if is_added(p, name, owner)]
        if not new:
            return [name + written(parameters_of(function))]
        kept.remove(new[-1])
        added.insert(0, new[-1])
    indent = " " * (8 if owner else 4)
    return [name + written(kept), *(f"{indent}+ {written([p])[1:-1]}" for p in added)]


def is_added(parameter, name, owner):
    """Tell whether a parameter is optional, and absent from the released signature."""
    lines = (line for of, line in entries(*RELEASED) if of == owner and line.startswith(f"{name}("))
    released = re.findall(r"(?:\(|, )(\w+)", next(lines, ""))
    return parameter.default is not parameter.empty and parameter.name not in released


def parameters_of(function):
    """Return them without annotations, which may be reworded."""
    return [
        p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else _Text(p.default))
        for p in inspect.signature(function).parameters.values()
        if p.name != "self"
    ]


def written(parameters):
    return str(inspect.Signature(parameters))


class _Text:
    """A default, as every version of Python prints it."""

    def __init__(self, value):
        self.value = value

    def __repr__(self):
        value = self.value
        if isinstance(value, enum.Enum):
            return f"{type(value).__name__}.{value.name}"
        return repr(value) if isinstance(value, int | float | str | tuple | None) else "..."


def command_lines():
    from ipu_as.cli import cli
    from ipu_cli import main
    from ipu_debug.terminal.registry import COMMANDS

    for group in (main, cli):
        context = click.Context(group)
        for name in sorted(group.list_commands(context)):
            yield f"$ {group.name} {name}"
            yield from map(parameter_line, group.get_command(context, name).params)
    for name, command in sorted(COMMANDS.items()):
        yield f"debug >>> {command.usage if name == command.name else f'{name} is {command.name}'}"


def parameter_line(parameter):
    repeats = "..." if parameter.multiple or parameter.nargs == -1 else ""
    if isinstance(parameter, click.Argument):
        return f"    {parameter.name.upper()}{repeats}"
    choices = "|".join(getattr(parameter.type, "choices", ()))
    value = "" if parameter.is_flag else f" {choices or 'VALUE'}"
    return f"    {', '.join(parameter.opts + parameter.secondary_opts)}{value}{repeats}"


if __name__ == "__main__":
    LISTING.write_text(listing(), "utf-8")
