"""The cases after the first, and included files with no project."""

import pytest

from tests.cli.test_check_cases import project
from tests.cli.test_included_files import TREE, link_tree
from tests.lang.editor.editing import write_files
from tests.lsp.client import Client


@pytest.fixture(scope="module")
def client():
    with Client() as client:
        yield client


def test_other_cases_are_checked_after_the_first_diagnostics(client, tmp_path):
    program = "{% if n %}\nINC lr1, 1;;\n{% endif %}\nBKPT;;\n"
    write_files(tmp_path, project(program, a=0, b=1))
    uri = (tmp_path / "k.asm").as_uri()
    assert client.edit(uri, program) == []
    (found,) = client.diagnostics(uri, bool)
    assert "(in case `b`)" in found["message"]
    fix, *_ = client.ask("codeAction", uri, range=found["range"], context={"diagnostics": []})
    assert "INC lr1 1;;" in client.applied(uri, fix["edit"]["changes"][uri])

    client.heard.clear()
    write_files(tmp_path, project(program, a=0, renamed=1))
    client.diagnostics(uri, lambda found: found and "`renamed`" in found[0]["message"])


def test_a_lint_that_another_case_disproves_goes_and_stays_away(client, tmp_path):
    program = "{% if n %}BKPT;;{% endif %}\nINC lr1 1;;\nBKPT;;\n"
    write_files(tmp_path, project(program, a=1, b=0))
    uri = (tmp_path / "k.asm").as_uri()
    client.write(uri, program)
    client.diagnostics(uri, lambda found: not found)
    assert client.edit(uri, f"# A comment.\n{program}") == []


@pytest.mark.parametrize("tree", ["real", "runfiles"])
def test_an_included_file_is_seen_through_a_program_above_it(client, tmp_path, tree):
    write_files(tmp_path / "real", TREE)
    link_tree(tmp_path / "real", tmp_path / "runfiles")
    for name in ("lib/step.asm", "main.asm"):
        assert client.edit((tmp_path / tree / name).as_uri(), TREE[name]) == []
