"""Parsing rendered text: by the fast path if it is well formed, and otherwise with recovery."""

from __future__ import annotations

from ipu_lang.syntax.fast_path import well_formed_bundles
from ipu_lang.syntax.tree import MAX_TOKENS, Tree
from ipu_lang.templates import Expansion


def parse(expansion: Expansion) -> Tree:
    if bundles := well_formed_bundles(expansion.text, MAX_TOKENS):
        return Tree(bundles, (), ())
    # Importing Lark takes a tenth of a short command.
    from ipu_lang.syntax.recovery import parse_with_recovery

    return parse_with_recovery(expansion)
