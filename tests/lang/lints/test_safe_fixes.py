"""A fix is safe only if it is the one reading that the author can have meant."""

import json

import pytest
from click.testing import CliRunner

import ipu_lang
from ipu_cli import main
from ipu_lang.diagnostics import edited
from ipu_lang.editor.code_actions import actions
from ipu_lang.editor.workspace import Workspace
from ipu_lang.source import Source


def ipu(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def after_fix(path, text, flag="--fix"):
    path.write_text(text, encoding="utf-8")
    ipu("check", flag, path)
    return path.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("text", "readings"),
    [
        ("INC lr0 1\nBKPT;;", ["INC lr0 1;;\nBKPT;;", "INC lr0 1;\nBKPT;;"]),
        ("ACC.ADD ACC.ADD;;", ["ACC.ADD;; ACC.ADD;;", "ACC.ADD;;"]),
        ("INC lr0 1;, BKPT;;", ["INC lr0 1; BKPT;;", "INC lr0 1;; BKPT;;"]),
        ("INC lr0 1;: BKPT;;", ["INC lr0 1; BKPT;;", "INC lr0 1;; BKPT;;"]),
        ("INC lr0 1; ; BKPT;;", ["INC lr0 1;  BKPT;;", "INC lr0 1;; BKPT;;"]),
        ("INC lr0 1;' BKPT;;", ["INC lr0 1; BKPT;;"]),
        ("INC lr0 1;; ;; BKPT;;", ["INC lr0 1;;  BKPT;;"]),
        (
            "INC lr0 1;\n;;ACC.ADD\na: B a;;",
            ["INC lr0 1;\n;;ACC.ADD;;\na: B a;;", "INC lr0 1;\n;;a: ACC.ADD\n B a;;"],
        ),
        ("INC lr0 1, BKPT;;", ["INC lr0 1; BKPT;;", "INC lr0 1;; BKPT;;", "INC lr0 1 BKPT;;"]),
        ("a: ;; B a;;", ["a:  B a;;"]),
        ("INC lr0 1; a: B a;;", ["INC lr0 1;; a: B a;;", "a: INC lr0 1;  B a;;"]),
        ("INC lr1\u200b0 1;;", ["INC lr10 1;;", "INC lr1 0 1;;"]),
        ("INC lr01 1;;", ["INC lr1 1;;", "INC lr10 1;;"]),
        ("DNC lr0 1;;", ["INC lr0 1;;", "DEC lr0 1;;"]),
        ("ACC.SUM;;", ["ACC.SUB;;"]),
        ("ACTIVATE.QUANTIZE sqrt cr15;;", ["ACTIVATE.QUANTIZE rsqrt cr15;;"]),
        ("INC lr0 1; INC lr0 2;;", ["INC lr0 1;; INC lr0 2;;"]),
        ("loop1: B loop1;; B loop2;;", ["loop1: B loop1;; B loop1;;"]),
        ("start1: NOP;; B start2;;", ["start1: NOP;; B start1;;"]),
        ("ij_loop: B ij_loop;; B ji_loop;;", ["ij_loop: B ij_loop;; B ij_loop;;"]),
        ("{% set ROWS = rows %}B +1{{ ROWS }};;", ["{% set ROWS = ROWS %}B +1{{ ROWS }};;"]),
        ("{% set n1 = 1 %}B +{{ n1 + n12 }};;", ["{% set n1 = 1 %}B +{{ n1 + n1 }};;"]),
        (
            "ACC.ADD; INC lr0 1; ACC.SUB;;",
            ["ACC.ADD; INC lr0 1;; ACC.SUB;;", "ACC.ADD;; INC lr0 1; ACC.SUB;;"],
        ),
        (
            "ACC.ADD{% if 0 %}.FIRST{% endif %} ACC.SUB;;",
            ["ACC.ADD;;{% if 0 %}.FIRST{% endif %} ACC.SUB;;"],
        ),
    ],
)
def test_a_guess_is_offered_and_not_applied(text, readings, tmp_path):
    found = ipu_lang.check(text, isa="2026.08")
    fixes = [fix for d in found if d.code != "missing-halt" for fix in d.fixes]
    assert {edited(fix.edits[0].span.source, fix.edits) for fix in fixes} == set(readings)
    assert all(fix.guess for fix in fixes)
    text = f"# ipu: isa=2026.08\n{text}"
    assert after_fix(tmp_path / "k.asm", text) == text


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("BKTP;;", "BKPT;;"),
        ("LDR_MULT_RG r0 lr0 cr2;;", "LDR_MULT_REG r0 lr0 cr2;;"),
        ("ACC_ADD;;", "ACC.ADD;;"),
        ("top:: B top;;", "top: B top;;"),
        ("top: B tpo;;", "top: B top;;"),
        ("{% set p = lr1 %}INC {{ p }} 1;;", '{% set p = "lr1" %}INC {{ p }} 1;;'),
        ('INC "lr0" {{ "1" }};;', 'INC lr0 {{ "1" }};;'),
        ('{{ \u2018NOP\u2019 or "it\u2019s" }};;', "{{ 'NOP' or \"it\u2019s\" }};;"),
        ("NOP;; # ipu: ignore[missing-hlat]", "NOP;; # ipu: ignore[missing-halt]"),
    ],
)
def test_a_certain_fix_is_applied(wrong, right, tmp_path):
    assert after_fix(tmp_path / "k.asm", wrong) == right


def test_a_key_is_respelt_only_if_its_table_lacks_the_right_one(tmp_path):
    assert after_fix(tmp_path / "ipu.toml", "inculde = []\n") == "include = []\n"
    both = "include = []\ninculde = []\n"
    assert after_fix(tmp_path / "ipu.toml", both, "--unsafe-fixes") == both


def test_the_starter_kernel_without_the_end_of_its_store(tmp_path):
    ipu("new", tmp_path / "k")
    path = tmp_path / "k/src/ipu_apps/k/k.asm"
    right = path.read_text()
    wrong = right.replace("{{ Y }};;", "{{ Y }}")
    assert after_fix(path, wrong) == wrong
    [found] = json.loads(ipu("check", "--json", path).stdout)
    assert [fix["safe"] for fix in found["fixes"]] == [False, False]
    assert found["fix"] == found["fixes"][0]["title"]
    document = Workspace().open(Source.read(path))
    offered = actions(document, document.source.line_span(found["line"]))
    assert [a.fix.title for a in offered if a.diagnostic] == [f["title"] for f in found["fixes"]]
    assert after_fix(path, wrong, "--unsafe-fixes") == right
