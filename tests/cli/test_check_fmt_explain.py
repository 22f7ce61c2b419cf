"""`ipu check`, `ipu fmt` and `ipu explain`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import ipu_lang
from ipu_cli import main
from ipu_lang.isa import REVISIONS
from ipu_lang.lints import TOPICS
from tests.conftest import ROOT

EXAMPLES = ROOT / "examples"
TIDY = "    INC lr0 1;;\n    BKPT;;\n"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def ipu(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())


def places(*arguments):
    found = json.loads(ipu("check", "--json", *arguments).stdout)
    return [(Path(d["file"]).as_posix(), d["line"], d["code"]) for d in found]


def test_results_go_to_stdout_and_the_summary_to_stderr():
    write("k.asm", "BKPT;;\nINC lr0, 1;;\n")
    command = [sys.executable, "-m", "ipu_lang", "check", "k.asm"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert "error[syntax]" in done.stdout and "--> k.asm:2:8" in done.stdout
    assert done.stderr == "1 error and 1 warning in 1 file; `--fix` can correct 1\n"


@pytest.mark.parametrize(
    ("text", "status", "strict"), [(TIDY, 0, 0), ("INC lr0 1;;", 0, 1), ("INC lr0;;", 1, 1)]
)
def test_the_status(text, status, strict):
    write("k.asm", text)
    assert ipu("check", "k.asm").exit_code == ipu("check", "--json").exit_code == status
    assert ipu("check", "--strict", "k.asm").exit_code == strict


@pytest.mark.parametrize("command", ["check", "fmt"])
def test_a_wrong_call(command):
    write("k.bin", bytes(24))
    for path, cause in (("k.bin", "machine code"), ("none.asm", "does not exist")):
        result = ipu(command, path)
        assert result.exit_code == 2 and cause in result.stderr


def test_json_has_the_fields_of_a_diagnostic():
    write("k.asm", text := "INC lr0 300; BKPT;;")
    [item], [diagnostic] = json.loads(ipu("check", "--json", "k.asm").stdout), ipu_lang.check(text)
    for field in ("code", "severity", "message", "line", "column", "end_line", "end_column"):
        assert item[field] == getattr(diagnostic, field)
    assert item["file"] == "k.asm"


def test_a_folder_is_searched_and_each_mistake_reported_once():
    write("a/ipu.toml", 'isa = "2026.08"\nincludes = []\n')
    for name in ("a/one.asm", "a/two.asm", "b/three.ASM", ".git/no.asm", "b/notes.txt"):
        write(name, "FOO;;")
    expected = [("a/ipu.toml", 2, "config"), ("b/three.ASM", 1, "unknown-mnemonic")]
    assert places() == places("a", "b", "b/three.ASM") == expected


def test_options_reach_the_template():
    write("k/k.asm", "{% include 'end.j2' %}")
    write("lib/end.j2", "set lr0 {{ n }}; bkpt;;")
    assert places("k", "-I", "lib", "-D", "n=3") == []
    assert ipu("check", "k", "-I", "lib", "-D", "n=3", "--isa", "2026.08").exit_code == 1


def test_an_included_file_is_checked_and_formatted_as_part_of_its_program():
    write("main.asm", "{% set p = 'lr1' %}\n{% include 'step.asm' %}\n    BKPT;;\n")
    write("step.asm", "INC {{ p }} 1 ;;\n")
    write("macros.asm", "{% macro m() %}NOP;;{% endmacro %}\n")
    assert places() == places("step.asm") == []
    assert ipu("fmt").stdout == "formatted step.asm\n"
    write("step.asm", "INC {{ p }}, 1;;\n")
    assert places() == places("step.asm") == [("step.asm", 1, "syntax")]
    assert ipu("check", "--fix").exit_code == 0


def test_fix_keeps_the_way_that_the_file_was_saved():
    wrong = "# caf\xe9\r\ntop: ADD lr1, lr1, 1;\r\nINCC lr2 1;;\r\nBLT lr1 cr2 tpo;;\r\nBKPT;;\r\n"
    right = "# caf\xe9\r\ntop: INC lr1 1;\r\nINC lr2 1;;\r\nBLT lr1 cr2 top;;\r\nBKPT;;\r\n"
    write("k.asm", wrong.encode("latin-1"))
    result = ipu("check", "--fix", "--json", "k.asm")
    assert (result.exit_code, json.loads(result.stdout)) == (0, [])
    assert "fixed k.asm:4: undefined label `tpo`: Replace with `top`" in result.stderr
    assert Path("k.asm").read_bytes() == right.encode("latin-1")


def test_a_guess_is_applied_only_when_asked_for():
    write("k.asm", text := "SET lr0 cr2; INC lr1 1;\nINC lr2 1; INC lr3 1; BKPT;;\n")
    assert ipu("check", "--fix").exit_code == 1
    assert Path("k.asm").read_text() == text
    assert ipu("check", "--unsafe-fixes").exit_code == 0
    assert Path("k.asm").read_text() == text.replace(";\nINC", ";;\nINC")


def test_fmt_changes_files_only_without_check():
    write("tidy.asm", TIDY)
    write("k.asm", text := b"INC   lr0 1 ;;\r\nBKPT;;")
    result = ipu("fmt", "--check")
    assert (result.exit_code, result.stdout) == (1, "would format k.asm\n")
    assert "\n+    INC lr0 1;;\n" in ipu("fmt", "--diff").stdout
    assert Path("k.asm").read_bytes() == text
    assert ipu("fmt").exit_code == ipu("fmt", "--check").exit_code == 0
    assert Path("k.asm").read_bytes() == TIDY.replace("\n", "\r\n").encode()


def test_the_diff_is_a_patch():
    write("k.asm", "    BKPT;;")
    assert ipu("fmt", "--diff").stdout.splitlines()[2:] == [
        "@@ -1 +1 @@",
        "-    BKPT;;",
        "\\ No newline at end of file",
        "+    BKPT;;",
    ]


def test_fmt_leaves_a_wrong_file_and_goes_on():
    write("a.asm", "INC  lr0;;")
    write("b.asm", "INC lr0 1;;\nBKPT;;")
    result = ipu("fmt")
    assert result.exit_code == 1 and "cannot format a.asm" in result.stderr
    assert (Path("a.asm").read_text(), Path("b.asm").read_text()) == ("INC  lr0;;", TIDY)


def test_the_examples_are_clean_and_formatted():
    for arguments in (("check", "--strict"), ("fmt", "--diff")):
        result = ipu(*arguments, *EXAMPLES.rglob("*.asm"))
        assert result.exit_code == 0, result.output


def test_every_rule_and_instruction_is_explained():
    index = ipu("explain").stdout
    for code, topic in TOPICS.items():
        assert topic.doc in ipu("explain", code).stdout and f"`{code}`" in index
    for isa, revision in REVISIONS.items():
        for mnemonic in revision.mnemonics:
            assert revision[mnemonic].summary in ipu("explain", mnemonic, "--isa", isa).stdout


def test_the_revision_of_an_explanation():
    assert ipu("explain", "acc.first").stdout.startswith("# acc.first (2026.03)")
    assert "Also in 2026.03 and 2026.10" in ipu("explain", "add").stdout
    write("ipu.toml", 'isa = "2026.10"')
    assert ipu("explain", "add").stdout.startswith("# ADD (2026.10)")


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        (["lr-conflicts"], "did you mean `lr-conflict`?"),
        (["ACC.AD"], "did you mean `ACC.ADD`?"),
        (["BKPT", "--isa", "2026.10"], "its successor is `HALT`"),
    ],
)
def test_what_cannot_be_explained(arguments, remedy):
    result = ipu("explain", *arguments)
    assert result.exit_code == 2 and remedy in result.stderr
