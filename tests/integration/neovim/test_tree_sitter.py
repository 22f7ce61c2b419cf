import os
import subprocess

import pytest
from generate.words import words

from tests.conftest import ROOT
from tests.tools import tool

pytestmark = pytest.mark.tools

KERNEL = """\ufeff\
{%- set table = {"k": {"#": "%}"}} -%}\r
{% from "rows.j2" import load with context %}
top: mult.rc.vs lr10 0x1F cr3.H;; # INC, but {{ live | upper }} {# dead {{ x }} #}
b: B add_one; ACTIVATE.QUANTIZE relu6 lr16;; // 😀 {
row_{{ größe // 2 }}: INC lr{{ n }} -{{ load(1.5e3, none) }};;
{% raw %} {{ {% endraw %}
"""
CAPTURES = {
    "keyword": ["mult.rc.vs", "B", "ACTIVATE.QUANTIZE", "INC"],
    "label": ["top:", "b:"],
    "variable.builtin": ["lr10", "cr3.H"],
    "constant": ["relu6"],
    "number": ["0x1F", "1.5e3"],
    "keyword.directive": ["set", "import", "context", "{% endraw %}"],
    "variable": ["table", "live", "größe"],
    "function": ["upper", "load"],
    "string": ['"%}"', '"#"'],
    "operator": ["//"],
    "comment": ["{# dead {{ x }} #}", "// 😀 {"],
    None: ["add_one", "lr16", "x"],
}


@pytest.fixture
def tree_sitter(grammar):
    def run(*arguments):
        result = subprocess.run(
            [tool("tree-sitter", package="tree-sitter-cli"), *arguments],
            cwd=grammar,
            env=os.environ | {"XDG_CACHE_HOME": str(grammar.parent)},
            capture_output=True,
            encoding="utf-8",
            check=False,
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return run


@pytest.fixture
def kernel(tmp_path):
    path = tmp_path / "kernel.asm"
    path.write_bytes(KERNEL.encode())
    return path


def test_every_example_and_shipped_kernel_parses_without_an_error(tree_sitter, kernel):
    folders = ("examples", "emulator", "benchmarks", "ipu_cli")
    patterns = ("*.asm", "*.j2", "*.asm.tmpl")
    files = [file for f in folders for pattern in patterns for file in (ROOT / f).rglob(pattern)]
    assert len(files) > 40
    assert "failed parses: 0;" in tree_sitter("parse", "--quiet", "--stat", kernel, *files)


@pytest.mark.parametrize("editor", ["ipu", "helix"])
def test_the_queries_fit_the_grammar(tree_sitter, kernel, editor):
    assert "variable.builtin" in tree_sitter("query", f"queries/{editor}/highlights.scm", kernel)


def test_neovim_highlights_assembly_and_jinja(neovim, kernel):
    found = neovim("highlights.lua", kernel)
    expected = {text: name for name, texts in CAPTURES.items() for text in texts}
    assert {text: found.get(text) for text in expected} == expected


def test_neovim_highlights_every_word_of_the_isa_in_either_case(neovim, kernel):
    kinds = zip(("keyword", "variable.builtin", "constant"), words(), strict=True)
    expected = {text: name for name, texts in kinds for t in texts for text in (t, t.upper())}
    kernel.write_text("\n".join(expected), encoding="utf-8")
    assert neovim("highlights.lua", kernel) == expected


def test_highlighting_resumes_after_an_unclosed_tag(neovim, kernel):
    kernel.write_text("INC {{ half 1;;\nADD {{ a }} lr1 lr2;;\nDEC lr3 1;;\n", encoding="utf-8")
    assert neovim("highlights.lua", kernel)["DEC"] == "keyword"


def test_the_corpus_parses_to_its_trees(tree_sitter):
    assert "failed parses: 0;" in tree_sitter("test")
