"""The `ipu` command. Each subcommand is the `command` of the module that bears its name."""

from __future__ import annotations

from importlib import import_module

import click

COMMANDS = (
    *("run", "test", "debug", "profile", "new"),
    *("check", "fmt", "explain", "assemble", "disassemble", "expand"),
    *("lsp", "dap"),
)


class _Commands(click.Group):
    """Imports only the command that is asked for, as start-up time is much of a short run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"{__name__}.{cmd_name}").command
        return command


@click.group("ipu", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="ipu-tools")
def main() -> None:
    """Assemble, check, run and debug programs for the IPU."""
