"""Rewrites the pages that are made from the code. A test fails while any of them is stale."""

from __future__ import annotations

from pathlib import Path

from ipu_lang.files import write_whole
from ipu_lang.isa import REVISIONS, Revision
from ipu_lang.isa_page import reference
from ipu_lang.lints.page import rules_page

DOCS = Path(__file__).parent
_DIVIDER = "<!-- docs/generate.py writes all that follows, from the revision's table. -->\n"


def pages() -> dict[str, str]:
    """The text of each generated page, by its path in docs/."""
    return {
        **{f"isa/{name}.md": _isa_page(revision) for name, revision in REVISIONS.items()},
        "rules.md": rules_page(),
    }


def _isa_page(revision: Revision) -> str:
    """The page keeps its opening, which is written by hand for what no table says."""
    path = DOCS / "isa" / f"{revision.name}.md"
    opening = f"# Revision {revision.name}\n\n{revision.doc}\n\n"
    if path.exists():
        opening = path.read_text(encoding="utf-8").partition(_DIVIDER)[0]
    return f"{opening}{_DIVIDER}\n{reference(revision)}"


if __name__ == "__main__":
    for name, text in pages().items():
        write_whole(DOCS / name, text)
