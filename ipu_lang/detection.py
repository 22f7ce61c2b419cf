"""Which revision a source or a binary is written for, when nothing says so."""

from __future__ import annotations

from collections.abc import Callable

from ipu_lang.isa import REVISIONS, Revision
from ipu_lang.listing import Listing
from ipu_lang.syntax import Tree

_DECISIVE_LEAD = 3  # unknown mnemonics: more than a few keystrokes can make


def best_listing(
    tree: Tree, assemble: Callable[[Revision], Listing], previous: str | None
) -> Listing:
    """The listing under the revision with the fewest unknown mnemonics, then the fewest errors.

    An editor passes its `previous` answer, which stands until another revision is clearly better.
    """
    listings: dict[str, Listing] = {}

    def listing(revision: Revision) -> Listing:
        if revision.name not in listings:
            listings[revision.name] = assemble(revision)
        return listings[revision.name]

    def unknown(revision: Revision) -> int:
        statements = (s for bundle in tree.bundles for s in bundle.statements if not s.garbled)
        return sum(not revision.lookup(statement.mnemonic.text) for statement in statements)

    def is_flawless(revision: Revision) -> bool:
        return not unknown(revision) and len(listing(revision).errors) == len(tree.errors)

    # The usual case, which loads and runs no more tables than it needs.
    for name in dict.fromkeys([*filter(None, [previous]), *REVISIONS]):
        if is_flawless(REVISIONS[name]):
            return listings[name]
    counts = {revision: unknown(revision) for revision in REVISIONS.values()}
    fewest = min(counts.values())
    if previous and counts[REVISIONS[previous]] < fewest + _DECISIVE_LEAD:
        return listing(REVISIONS[previous])
    leaders = (listing(revision) for revision, count in counts.items() if count == fewest)
    return min(leaders, key=lambda candidate: len(candidate.errors))
