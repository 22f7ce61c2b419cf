"""The parser's fast path gives the grammar's tree, or nothing."""

import random

from ipu_lang.source import Source
from ipu_lang.syntax.fast_path import well_formed_bundles
from ipu_lang.syntax.recovery import parse_with_recovery
from ipu_lang.templates.expansion import verbatim

USUAL = ("INC", "a.b", "+1", "-x", " ", " ", " ", "\n", "\t", "; ", ";;", "top:", "# a; b:\n")
RARE = (";", ":", ",", "//", "/", "/*", "#", ".", "+", "\u00a0", "\u200b", "é", "\0", "\f")


def test_random_text():
    draw, taken = random.Random(1), 0
    for _ in range(3000):
        parts = (RARE if draw.random() < 0.08 else USUAL for _ in range(draw.randint(0, 10)))
        text = "".join(map(draw.choice, parts))
        if (bundles := well_formed_bundles(text, 1000)) is not None:
            tree = parse_with_recovery(verbatim(Source(text)))
            assert (bundles, (), ()) == (tree.bundles, tree.stray_labels, tree.errors), repr(text)
            taken += 1
    assert taken > 500
