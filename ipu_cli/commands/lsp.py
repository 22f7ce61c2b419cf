"""`ipu lsp`."""

from __future__ import annotations

import sys

import click


@click.command("lsp")
@click.option(
    "--stdio", is_flag=True, expose_value=False, help="The only transport; may be left out."
)
def command() -> None:
    """Start the language server for an editor, on stdin and stdout."""
    from ipu_lsp.server import serve  # `ipu --help` should not wait for pygls

    sys.exit(serve(sys.stdin.buffer, sys.stdout.buffer))
