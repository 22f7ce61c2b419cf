"""Patterns match alike on every Python that we support, and end on long or broken input."""

import ast
import re

import pytest

import ipu_lang
from ipu_lang.source import Source
from ipu_lang.source_tree.tree import SourceTree
from tests.conftest import ROOT

PACKAGES = ("ipu_lang", "ipu_lsp", "ipu_cli", "emulator")
POSSESSIVE_OR_ATOMIC = re.compile(r"(?<![\\\[])[*+?]\+|\{\d*,?\d+,?\}\+|\(\?>")


def strings_in(path):
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".lark":
        return text.splitlines()
    if not POSSESSIVE_OR_ATOMIC.search(text):
        return []
    constants = (node.value for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Constant))
    return [value for value in constants if isinstance(value, str)]


def test_no_pattern_is_possessive_or_atomic():
    """Python 3.11.2, which Debian 12 ships, keeps the text of a possessive group's failed turn."""
    paths = [p for name in PACKAGES for s in ("py", "lark") for p in (ROOT / name).rglob(f"*.{s}")]
    assert ROOT / "ipu_lang/syntax/grammar.lark" in paths
    found = [(p.name, s) for p in paths for s in strings_in(p) if POSSESSIVE_OR_ATOMIC.search(s)]
    assert found == []


@pytest.mark.parametrize(
    "tags",
    [
        ["{% set a = 'lr1' %}", "{{ a }}", "{# {{ b }} #}"],
        ["{{ '}}' ~ \"{%\" }}", "{{ {1: {2: '}'}} }}", "{{ 7 % 2 }}"],
        ["{{ a", "{% if it's", "{{ b }}", "{# c"],
    ],
)
def test_a_tag_ends_at_its_own_end(tags):
    source = Source("\nNOP;; ".join(tags))
    assert [tag.span.text for tag in SourceTree(source).tags] == tags


@pytest.mark.parametrize("piece", ["a ", "'a' ", "{a ", "{a} ", "% ", "{{ "])
def test_a_long_unclosed_tag_is_scanned(piece):
    *_, last = SourceTree(Source("{{ {" + piece * 20_000 + "\n{{ end }}")).tags
    assert last.span.text == "{{ end }}"


@pytest.mark.parametrize("blank", [" ", "\n", "#", "# a: \n", "// #\n  "])
def test_long_blanks_and_comments_after_a_word_are_no_label(blank):
    assert ipu_lang.check("INC lr0 1" + blank * 20_000 + "\n;; BKPT;;") == []
