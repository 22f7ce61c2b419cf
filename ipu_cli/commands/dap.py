"""`ipu dap`."""

from __future__ import annotations

import click


@click.command("dap")
@click.option(
    "--stdio", is_flag=True, expose_value=False, help="The only transport; may be left out."
)
def command() -> None:
    """Start the debug adapter for an editor, on stdin and stdout."""
    from ipu_debug.dap.server import serve  # `ipu --help` should not wait for NumPy

    serve()
