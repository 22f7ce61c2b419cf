"""Detection of the revision of a source that names none."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from itertools import pairwise

from ipu_lang.assembler.listing import Listing
from ipu_lang.isa import REVISIONS, Revision
from ipu_lang.syntax.tree import Tree
from ipu_lang.templates import Expansion

_DECISIVE_LEAD = 3  # errors: more than a few keystrokes can make


def best_listing(
    expansion: Expansion, tree: Tree, assemble: Callable[[Revision], Listing], previous: str | None
) -> Listing:
    """The listing under the revision with the fewest unknown mnemonics, then the fewest errors.

    An editor passes its `previous` answer, which stands until another revision is clearly better.
    """
    listing = cache(assemble)
    mnemonics = Counter(s.mnemonic.text for bundle in tree.bundles for s in bundle.statements)

    def unknown(revision: Revision) -> int:
        return sum(count for name, count in mnemonics.items() if not revision.lookup(name))

    def faults(revision: Revision) -> int:
        return len(listing(revision).errors) - len(tree.errors)

    # The usual case, which loads and runs no more tables than it needs.
    is_whole = not (expansion.errors or expansion.undefined)
    for name in [*filter(None, [previous]), *(REVISIONS if is_whole or not previous else ())]:
        if not unknown(REVISIONS[name]) and not faults(REVISIONS[name]):
            return listing(REVISIONS[name])
    mnemonics.update(_after_missing_separators(expansion, tree))
    fewest = min(map(unknown, REVISIONS.values()))
    best = min((r for r in REVISIONS.values() if unknown(r) == fewest), key=faults)
    # Half a tag can drop any operand, so then only the mnemonics are evidence.
    score = faults if is_whole else unknown
    stands = previous and score(REVISIONS[previous]) < score(best) + _DECISIVE_LEAD
    return listing(REVISIONS[previous] if previous and stands else best)


def _after_missing_separators(expansion: Expansion, tree: Tree) -> Iterator[str]:
    """Operands that start a line, and that some revision has as a mnemonic."""
    for statement in (statement for bundle in tree.bundles for statement in bundle.statements):
        for before, word in pairwise((statement.mnemonic, *statement.operands)):
            starts_line = "\n" in expansion.text[before.end : word.start]
            if starts_line and any(revision.lookup(word.text) for revision in REVISIONS.values()):
                yield word.text
