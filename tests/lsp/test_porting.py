"""Porting from the editor."""

import pytest

from tests.lang.editor.editing import write_files
from tests.lsp.client import Client

KERNEL = "# ipu: isa=2026.08\nMULT.RC.VS lr0 0 lr0 cr15;;  # Σ\nBKPT;;\n"
PORTED = "# ipu: isa=2026.10\nMULT.RC.VS lr0 0 lr0 cr15.L cr15.H;;  # Σ\nHALT;;\n"


@pytest.fixture(scope="module")
def client():
    with Client() as client:
        yield client


def actions(client, uri, line):
    at = {"line": line, "character": 0}
    where = {"range": {"start": at, "end": at}, "context": {"diagnostics": []}}
    found = client.ask("codeAction", uri, **where)
    return {action["title"]: action["edit"]["changes"] for action in found}


def test_the_port_is_one_edit_of_the_unsaved_text_and_its_cases(client, tmp_path):
    toml = '[[case]]\nprogram = "k.asm"\nmode = "fp32"\ncr = { 15 = 16 }\n'
    write_files(tmp_path, {"k.asm": "BKPT;;", "ipu.toml": toml})
    client.edit(uri := (tmp_path / "k.asm").as_uri(), KERNEL)
    port = client.ask("ipu/portEdit", uri, isa="2026.10")
    changes = port["edit"]["changes"]
    assert client.applied(uri, changes[uri]) == PORTED and port["notes"] == []
    assert changes[(tmp_path / "ipu.toml").as_uri()][0]["newText"] == "cr = { 15 = 0x1010 }\n"
    assert actions(client, uri, 0)["Port to 2026.10"] == changes
    assert client.ask("ipu/portEdit", uri, isa="2026.03") is None


def test_the_notes_name_what_is_left_to_decide(client, tmp_path):
    client.edit(uri := (tmp_path / "k.asm").as_uri(), KERNEL + "STR_POST_AAQ_REG lr0 cr3;;\n")
    notes = client.ask("ipu/portEdit", uri, isa="2026.10")["notes"]
    (error,) = (note for note in notes if note["severity"] == "error")
    assert error["location"]["range"]["start"]["line"] == 3
    assert "Port to 2026.10" not in actions(client, uri, 0)


def test_an_instruction_of_the_old_form_has_a_quick_fix(client, tmp_path):
    client.edit(uri := (tmp_path / "k.asm").as_uri(), PORTED.replace(".L cr15.H", ""))
    title = "Port to `MULT.RC.VS lr0 0 lr0 cr15.L cr15.H`, which reads the old r_mask"
    assert client.applied(uri, actions(client, uri, 1)[title][uri]) == PORTED
