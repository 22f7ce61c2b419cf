"""The reference of the commands as Markdown, from what `--help` says."""

from __future__ import annotations

import inspect
import re
import textwrap
from collections.abc import Iterator

import click

_RANGE = re.compile(r" +\[x>=\d+\]")
_MANY = 10
"""With so many options in common, a command refers to the earlier one for them."""


def reference(*groups: click.Group) -> str:
    commands = [context for group in groups for context in _commands(group)]
    index = [(_link(context), context.command.get_short_help_str(100)) for context in commands]
    sections = (_section(context, commands[:at]) for at, context in enumerate(commands))
    blocks = ["## All commands", _table("Command", index), *(b for s in sections for b in s)]
    return "\n\n".join(blocks) + "\n"


def _commands(group: click.Group) -> Iterator[click.Context]:
    parent = click.Context(group, info_name=group.name, help_option_names=[])
    for name in group.list_commands(parent):
        command = group.get_command(parent, name)
        assert command
        yield click.Context(command, parent, name)


def _section(context: click.Context, earlier: list[click.Context]) -> Iterator[str]:
    yield f"## {context.command_path}"
    usage = " ".join([context.command_path, *context.command.collect_usage_pieces(context)])
    yield f"```text\n{usage}\n```"
    for paragraph in inspect.cleandoc(context.command.help or "").split("\n\n"):
        if paragraph.startswith("\b\n"):  # click's mark of text that keeps its lines
            _, title, body = paragraph.split("\n", 2)
            yield from (title, f"```text\n{textwrap.dedent(body)}\n```")
        else:
            yield _as_markdown(paragraph)
    options = _options(context)
    for other in earlier:
        own = [row for row in options if row not in _options(other)]
        if len(options) - len(own) > _MANY:
            yield f"See {_link(other)} for the options that the two share."
            options = own
    if options:
        yield _table("Option", options)


def _options(context: click.Context) -> list[tuple[str, str]]:
    options = (param for param in context.command.params if isinstance(param, click.Option))
    records = filter(None, (option.get_help_record(context) for option in options))
    return [(f"`{form}`", _as_markdown(_RANGE.sub("", text))) for form, text in records]


def _as_markdown(text: str) -> str:
    """An option's name becomes code, so that its dashes survive."""
    return re.sub(
        r"`[^`]*`|(?<![\w-])(--[a-z][a-z-]*)", lambda m: f"`{m[1]}`" if m[1] else m[0], text
    )


def _link(context: click.Context) -> str:
    return f"[`{context.command_path}`](#{context.command_path.replace(' ', '-')})"


def _table(subject: str, rows: list[tuple[str, str]]) -> str:
    lines = [(subject, "Meaning"), ("---", "---"), *rows]
    cells = ((cell.replace("|", r"\|") for cell in line) for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)
