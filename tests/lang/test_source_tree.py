"""The tree of a source before Jinja is lossless, tolerant, and agrees with Jinja."""

import random

import pytest
from jinja2 import Environment

from ipu_lang.isa import revision_named
from ipu_lang.source import Source
from ipu_lang.source_tree.directives import find_directives
from ipu_lang.source_tree.statements import Statements
from ipu_lang.source_tree.tree import SourceTree
from ipu_lang.templates.parsing import parse_template
from tests.conftest import ROOT

FOLDERS = ("examples", "emulator/ipu_graph/kernels", "tests/lang/lints/kernels")
KERNELS = sorted(path for folder in FOLDERS for path in (ROOT / folder).rglob("*.asm"))
PIECES = ("{{", "}}", "{%", "%}", "{#", "#}", "#", "//", ";", ";;", ":", "'", '"', "\n", "\1", "é")
PIECES += ("{% raw %}", "{% endraw %}", "{% if x %}", "{% endfor %}", "{%-", "-%}")


def statements(text):
    found = Statements(SourceTree(Source(text)), revision_named("2026.08"))
    return [[s.mnemonic.text, *(word.text for word in s.operands)] for s in found]


@pytest.mark.parametrize("path", KERNELS, ids=lambda path: path.name)
def test_the_tags_are_those_that_jinja_finds(path):
    source = Source.read(path)
    assert [t.span for t in SourceTree(source).tags] == parse_template(Environment(), source).tags


def test_the_tokens_of_damaged_text_concatenate_to_it():
    rng = random.Random(0)
    texts = [path.read_text("utf-8") for path in KERNELS]
    for _ in range(300):
        text = rng.choice(texts)
        for _ in range(rng.randint(1, 6)):
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice(PIECES) + text[at + rng.randrange(4) :]
        tree = SourceTree(Source(text))
        assert "".join(text[start:end] for _, start, end in tree.tokens) == text
        assert all(b.span in b.parent.span for b in tree.blocks.values() if b.parent)
        assert all(word in text for statement in statements(text) for word in statement)


def test_blocks_nest_and_an_unclosed_one_ends_with_the_source():
    text = "{% macro m() %}{% if a %}A{% else %}B{% endif %}{% endmacro %}{% for x in y %}C"
    macro, branch, loop = SourceTree(Source(text)).blocks.values()
    assert macro.children == [branch] and [tag.keyword for tag in branch.branches] == ["else"]
    assert loop.closing is None and loop.span.text == "{% for x in y %}C"


def test_statements_cover_spliced_words_and_branches_that_are_not_taken():
    text = "top_{{ i }}: {% if a %}INC lr{{ n + 1 }} 1{% else %}DEC {{ r }} 2{% endif %};; # B x"
    assert statements(text) == [["INC", "lr{{ n + 1 }}", "1"], ["DEC", "{{ r }}", "2"]]
    assert [label.text for label in SourceTree(Source(text)).labels] == ["top_{{ i }}"]


def test_a_directive_counts_in_either_kind_of_comment():
    source = Source("# ipu: ignore[a, b]\n{#- ipu: ignore[c] -#}\n// ipu: ignore[d")
    names = [[name.text for name in found.names] for found in find_directives(source, "ignore")]
    assert names == [["a", "b"], ["c"]]
