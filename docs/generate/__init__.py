"""Generators of the manual's reference pages. A test fails while any of them is stale."""

from __future__ import annotations

from pathlib import Path

from docs.generate.commands import reference as commands_reference
from docs.generate.isa import reference
from docs.generate.rules import rules_page
from ipu_as.cli import cli
from ipu_cli import main
from ipu_lang.isa import REVISIONS, Revision

DOCS = Path(__file__).parents[1]


def pages() -> dict[str, str]:
    """The text of each generated page, by its path in docs/."""
    commands = commands_reference(main, cli)
    return {
        **{f"isa/{name}.md": _isa_page(revision) for name, revision in REVISIONS.items()},
        "commands.md": _with_opening("commands.md", "the commands' own help", commands),
        "rules.md": rules_page(),
    }


def _isa_page(revision: Revision) -> str:
    first_opening = f"# Revision {revision.name}\n\n{revision.doc}\n\n"
    name = f"isa/{revision.name}.md"
    return _with_opening(name, "the revision's table", reference(revision), first_opening)


def _with_opening(name: str, origin: str, generated: str, opening: str = "") -> str:
    """A page keeps its opening, which is written by hand for what the code does not say."""
    path, divider = (
        DOCS / name,
        f"<!-- `make generate` writes all that follows, from {origin}. -->\n",
    )
    if path.exists():
        opening = path.read_text(encoding="utf-8").partition(divider)[0]
    return f"{opening}{divider}\n{generated}"
