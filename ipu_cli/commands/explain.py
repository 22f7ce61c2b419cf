"""`ipu explain`."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from ipu_cli.options.common import isa_option
from ipu_lang.diagnostics import did_you_mean, quoted
from ipu_lang.isa import REVISIONS, Revision
from ipu_lang.isa.descriptions import describe, listed
from ipu_lang.lints import TOPICS
from ipu_lang.project import settings_for
from ipu_lang.source import Source


@click.command("explain")
@click.argument("name", metavar="[MNEMONIC|RULE]", required=False)
@isa_option
def command(name: str | None, isa: str | None) -> None:
    """Describe an instruction, a lint or a kind of error. With no name, list them.

    An instruction is described for the revision that is given or configured, and otherwise for the
    first of 2026.08, 2026.03 and 2026.10 that has it.
    """
    configured = settings_for(Source("", Path("any.asm")), isa=isa).isa
    revisions = [REVISIONS[configured]] if configured else list(REVISIONS.values())
    if name is None:
        _show(_index(revisions[0]))
    elif topic := TOPICS.get(name.lower()):
        _show(f"# {topic.code} ({topic.severity})\n\n{topic.doc}")
    else:
        _show(_instruction(name, revisions))


def _instruction(name: str, revisions: list[Revision]) -> str:
    homes = [revision for revision in REVISIONS.values() if revision.lookup(name.lower())]
    revision = next((revision for revision in revisions if revision in homes), None)
    others = listed(sorted(r.name for r in homes if r is not revision) or [""])
    if revision is None:
        raise click.UsageError(_not_found(name, revisions, others))
    instruction = revision[name.lower()]
    page = f"# {instruction.mnemonic} ({revision.name})\n\n{describe(instruction, revision)}"
    return f"{page}\n\nAlso in {others}; choose with `--isa`." if others else page


def _not_found(name: str, revisions: list[Revision], homes: str) -> str:
    if not homes:
        known = [*TOPICS, *(mnemonic for revision in revisions for mnemonic in revision.mnemonics)]
        remedy = did_you_mean(name, reversed(known)) or "`ipu explain` lists them"
        return f"unknown instruction or rule {quoted(name)}; {remedy}"
    retired = revisions[0].retired.get(name.upper())
    remedy = f"its successor is `{retired.successor}`" if retired else "choose with `--isa`"
    return f"{quoted(name)} is an instruction of {homes}, not of {revisions[0].name}; {remedy}"


def _index(revision: Revision) -> str:
    instructions = (f"- `{m}`: {revision[m].summary}" for m in revision.mnemonics)
    topics = (f"- `{topic.code}` ({topic.severity}): {topic.what}" for topic in TOPICS.values())
    return "\n".join(
        [f"# Instructions of {revision.name}\n", *instructions, "\n# Lints and errors\n", *topics]
    )


def _show(markdown: str) -> None:
    if sys.stdout.isatty():
        from rich.console import Console
        from rich.markdown import Markdown

        console = Console()
        console.print(Markdown(markdown), width=min(console.width, 100))
    else:
        click.echo(markdown)
