"""The `ipu` command. Each subcommand is the `command` of a module in `commands/`.

PYTEST_DONT_REWRITE: pytest would warn that the debugger has imported this before it.
"""

from __future__ import annotations

import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

import click

from ipu_cli.signals import unwinding_on_termination

COMMANDS = (
    *("run", "test", "debug", "profile", "new"),
    *("model", "optimize", "equiv", "port"),
    *("check", "fmt", "explain", "assemble", "disassemble", "expand"),
    *("cache", "lsp", "dap"),
)
_SERVERS = ("lsp", "dap")


class _Commands(click.Group):
    """Imports only the command that is asked for, as start-up time is much of a short run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"{__name__}.commands.{cmd_name}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not args[0].startswith("-") and not ctx.resilient_parsing:
            from ipu_lang.diagnostics import did_you_mean, quoted

            remedy = did_you_mean(args[0], COMMANDS) or f"the commands are {', '.join(COMMANDS)}"
            ctx.fail(f"there is no command {quoted(args[0])}; {remedy}")
        # NumPy's idle BLAS threads would spin for 0.1 s, in the way of ours. This is 2^20 cycles.
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
        if args[0] not in _SERVERS:
            # Looking for garbage among imports, and again on exit, is a sixth of a short command.
            gc.set_threshold(200_000)
            atexit.register(_skip_last_collection)
            guard_outputs(ctx)
            _show_our_warnings_plainly(ctx)
        return super().resolve_command(ctx, args)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _explaining(ctx):  # this prints `--help`
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        configure_streams()
        try:
            with _explaining(ctx):
                return super().invoke(ctx)
        except click.exceptions.Exit as ending:
            if _is_translating():
                atexit.register(_abandon_translation, ending.exit_code)
            raise


def configure_streams() -> None:
    """Let the output hold any character, as sources and paths do."""
    # On Windows a pipe or a file would get the ANSI code page.
    wants_utf8 = sys.platform == "win32" and not os.environ.get("PYTHONIOENCODING")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8" if wants_utf8 else None, errors="backslashreplace")


def guard_outputs(ctx: click.Context) -> None:
    """Protect the command's inputs, and clean up after a signal, until `ctx` closes."""
    from ipu_lang.output_guard import guarding

    ctx.with_resource(unwinding_on_termination())
    ctx.with_resource(guarding())


def _show_our_warnings_plainly(ctx: click.Context) -> None:
    """Leave the Python file and line out of warnings that are about the user's program."""
    standard = warnings.formatwarning

    def format_warning(message: Warning | str, category: type[Warning], *where: Any) -> str:
        is_ours = category.__module__.startswith("ipu_")
        return f"warning: {message}\n" if is_ours else standard(message, category, *where)

    warnings.formatwarning = format_warning  # type: ignore[assignment]
    ctx.call_on_close(lambda: setattr(warnings, "formatwarning", standard))


def _skip_last_collection() -> None:
    """Save the time, unless an installed harness or library may have left objects to finalize."""
    shutdown = sys.modules.get("ipu_emu.user_code.shutdown")
    if not (shutdown and shutdown.Lifetime.has_run):
        gc.freeze()


def _is_translating() -> bool:
    tiers = sys.modules.get("ipu_emu.engines.tiering")
    return bool(tiers and tiers.translating())


def _abandon_translation(status: int) -> None:
    """After Ctrl-C, LLVM may have many seconds of work left, which nobody wants."""
    if _is_translating():
        from ipu_emu.user_code.shutdown import prepare_hard_exit

        atexit.unregister(_abandon_translation)
        prepare_hard_exit()
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(status)


@contextmanager
def _explaining(ctx: click.Context) -> Iterator[None]:
    try:
        yield
    except (click.exceptions.Exit, click.ClickException):
        raise
    except (Exception, KeyboardInterrupt) as error:
        from ipu_cli.errors import explain

        if (status := explain(error)) is None:
            raise
        ctx.exit(status)


@click.group(
    "ipu",
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="ipu-tools")
def main() -> None:
    """Assemble, check, run and debug programs for the IPU.

    The exit status is 0 for success, 1 if the program is wrong, faults or misses an expectation,
    and 2 if the call is wrong or a file cannot be read or written.
    """
