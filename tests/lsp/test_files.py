"""Files that depend on one another, slow templates, and the life of the process."""

import subprocess
import sys

import pytest

from tests.lang.editor.editing import KERNEL_TOML, write_files
from tests.lsp.client import Client, ServerError

MAIN = '{% from "lib.asm.j2" import step %}\n{{ step("lr1") }}\nBKPT;;\n'
LIBRARY = "{% macro step(reg) %}INC {{ reg }} 1;;{% endmacro %}\n"
ENDLESS = "BKPT;;{% for i in range(99999) %}{% for j in range(99999) %}{% endfor %}{% endfor %}"


@pytest.fixture(scope="module")
def client():
    with Client() as client:
        yield client


@pytest.fixture
def folder(tmp_path, client):
    (path := tmp_path / "café (2)").mkdir()
    yield path
    for uri in list(client.texts):
        client.close(uri)


def codes(found):
    return [diagnostic["code"] for diagnostic in found]


def test_editing_a_library_refreshes_its_users(client, folder):
    write_files(folder, {"main.asm": MAIN, "lib.asm.j2": LIBRARY})
    # Neovim escapes in lower case, and must get its own spelling back.
    main, library = (
        (folder / n).as_uri().replace("%C3%A9", "%c3%a9") for n in ("main.asm", "lib.asm.j2")
    )
    assert client.edit(main, MAIN) == []
    assert client.edit(library, LIBRARY) == []
    assert [place["uri"] for place in client.ask("definition", main, "step")] == [library]

    (inside,) = client.edit(library, LIBRARY.replace("1;;", "300;;"))
    assert client.text_in(library, inside["range"]) == "300"
    (echo,) = client.diagnostics(main, bool)
    assert client.text_in(main, echo["range"]) == '{{ step("lr1") }}'
    assert echo["message"].startswith("lib.asm.j2:1: `300` is out of range")

    client.heard.clear()
    client.close(library)
    assert client.diagnostics(main) == []
    assert client.diagnostics(library) == []


def test_a_library_edited_before_a_slow_user_gets_to_it(client, folder):
    slow = "{% for i in range(400) %}{% for j in range(400) %}{% endfor %}{% endfor %}"
    main, library = ((folder / name).as_uri() for name in ("main.asm", "lib.asm.j2"))
    client.edit(library, LIBRARY)
    client.write(main, slow + MAIN)
    client.ask("hover", library, "INC")
    client.write(library, LIBRARY.replace("1;;", "300;;"))
    assert codes(client.diagnostics(main)) == ["out-of-range"]


def test_an_unknown_lint_in_an_unsaved_ipu_toml(client, folder):
    write_files(folder, {"ipu.toml": ""})
    main, project = ((folder / name).as_uri() for name in ("main.asm", "ipu.toml"))
    (typo,) = client.edit(project, 'lint.ignore = ["missing-halt", "fixed-bass"]')
    assert client.text_in(project, typo["range"]) == "fixed-bass"
    assert client.edit(main, "INC lr0 1;;") == []
    assert client.diagnostics(project) == [typo]


def test_a_change_on_disk_is_noticed_without_being_announced(client, folder):
    main, library = (folder / "main.asm").as_uri(), folder / "lib.asm.j2"
    assert codes(client.edit(main, MAIN)) == ["template"]
    library.write_text(LIBRARY.replace("1;;", "300;;"))
    assert codes(client.diagnostics(library.as_uri(), bool)) == ["out-of-range"]

    client.heard.clear()
    library.write_text(LIBRARY)
    client.notify("workspace/didChangeWatchedFiles", changes=[{"uri": library.as_uri(), "type": 2}])
    assert client.diagnostics(library.as_uri(), lambda found: not found) == []
    assert client.diagnostics(main, lambda found: not found) == []


def test_ipu_toml_appears_and_is_edited(client, folder):
    main, project = (folder / "main.asm").as_uri(), folder / "ipu.toml"
    assert "undefined-name" in codes(client.edit(main, "INC lr0 {{ n }}; BKPT;;"))
    project.write_text("define.n = 1")
    assert client.diagnostics(main) == []

    assert client.edit(project.as_uri(), "define.n = 300") == []
    assert codes(client.diagnostics(main)) == ["out-of-range"]
    (typo,) = client.edit(project.as_uri(), "defin.n = 1")
    assert client.text_in(project.as_uri(), typo["range"]) == "defin"
    assert client.ask("hover", project.as_uri(), "defin") is None


def test_a_library_kernel_opens_with_no_set_up(client, folder):
    write_files(folder, {"scale/kernel.toml": KERNEL_TOML, "scale/scale.asm": ""})
    kernel, toml = ((folder / "scale" / name).as_uri() for name in ("scale.asm", "kernel.toml"))
    assert client.edit(kernel, "SET {{ lr.rows }} {{ cr.x }}; HALT;;") == []
    status = client.wait_for("ipu/status", lambda status: status["uri"] == kernel)
    assert status["reason"] == "kernel.toml"
    assert [place["uri"] for place in client.ask("definition", kernel, "x }}")] == [toml]
    client.edit(toml, KERNEL_TOML.replace('x = "CR2"', ""))
    assert "has no member `x`" in client.diagnostics(kernel)[0]["message"]


def test_the_cases_request_lists_cases_or_reports_a_bad_project(client, folder):
    cases = '[[case]]\nname = "small"\nprogram = "a.asm"\n[[case]]\nprogram = "b.asm"\n'
    write_files(folder, {"ipu.toml": cases, "a.asm": "BKPT;;", "b.asm": "BKPT;;"})
    (case,) = client.request("ipu/cases", uri=(folder / "a.asm").as_uri())
    assert (case["name"], case["program"]) == ("small", (folder / "a.asm").as_uri())
    assert case["location"]["uri"] == (folder / "ipu.toml").as_uri()
    everything = client.request("ipu/cases", uri=folder.as_uri())
    assert [case["location"]["range"]["start"]["line"] for case in everything] == [0, 3]
    assert client.request("ipu/cases", uri="untitled:a") == []
    client.write((folder / "ipu.toml").as_uri(), "[[case]]\nprogramm = 1")
    with pytest.raises(ServerError, match="programm"):
        client.request("ipu/cases", uri=folder.as_uri())


def test_a_burst_of_edits_ends_with_the_last(client, folder):
    uri = "untitled:burst"
    client.heard.clear()
    for number in range(250, 300):
        client.write(uri, f"INC lr0 {{{{ {number} }}}}; BKPT;;")
    assert "`299`" in client.diagnostics(uri)[0]["message"]
    client.heard.clear()
    assert client.ask("hover", uri, "INC")
    assert [message for message in client.heard if message["params"]["uri"] == uri] == []


def test_completion_is_answered_although_typing_goes_on(client, folder):
    client.write(uri := "untitled:typing", text := "{% set p = 'lr1' %}INC ")
    at = client.position(uri, len(text))
    asked = client.begin("textDocument/completion", textDocument={"uri": uri}, position=at)
    client.write(uri, "BKPT;;")
    assert client.response(asked)["items"][0]["label"] == "p"


@pytest.mark.slow
def test_a_runaway_template_blocks_nothing_and_is_dropped():
    def was_refused():
        return "limit of 5 s" in str(client.heard)

    with Client() as client:
        client.write("untitled:slow", ENDLESS)
        waiting = client.begin("textDocument/codeLens", textDocument={"uri": "untitled:slow"})
        assert codes(client.edit("untitled:other", "BAD;;")) == ["unknown-mnemonic"]
        assert "End the run" in client.ask("hover", "untitled:slow", "BKPT")["contents"]["value"]
        assert not was_refused()
        assert client.edit("untitled:slow", "BKPT;;") == []
        assert not was_refused()
        with pytest.raises(ServerError, match="the text has changed"):
            client.response(waiting)
        client.request("shutdown")
        client.notify("exit")
        assert client.process.wait(60) == 0


def test_the_limits_hold_and_leave_the_server_working(client, folder):
    refused = {
        "{{ p }} x\n" * 900_000: "source is larger than the limit of 8 MB",
        "{{ 'a' * 10**10 }}": "limit of 8 MB",
        "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}": "limit of 64",
        "{% for i in range(1025) %}NOP;;{% endfor %}": "the limit is 1024",
    }
    for text, limit in refused.items():
        (error,) = client.edit(uri := "untitled:limits", text)
        assert limit in error["message"]
        assert not client.ask("foldingRange", uri)
    assert client.edit(uri, "BKPT;;") == []


def test_a_refusal_logs_no_traceback(capfd):
    with Client() as client:
        client.edit(uri := "untitled:a", "BKPT;;")
        with pytest.raises(ServerError, match="Cannot rename"):
            client.ask("rename", uri, "BKPT", newName="x")
    assert capfd.readouterr().err == ""


def test_a_plain_client(tmp_path):
    write_files(tmp_path, {"deep/er/k.asm": "far: B far;;"})
    with Client(
        root=tmp_path, options={"inlayHints": {"bundles": False}}, capabilities={}
    ) as client:
        client.edit(uri := "untitled:a", "top: B top;;")
        assert client.ask("inlayHint", uri, range=client.whole(uri)) == []
        assert client.ask("documentSymbol", uri)[0]["location"]["uri"] == uri
        items = client.ask("completion", uri, position=client.whole(uri)["end"])["items"]
        assert items and not any("$" in item["textEdit"]["newText"] for item in items)
        assert [s["name"] for s in client.request("workspace/symbol", query="")] == ["top", "far"]
        (signature,) = client.ask("signatureHelp", uri, "top")["signatures"]
        assert [parameter["label"] for parameter in signature["parameters"]] == ["label"]
    assert client.process.returncode == 1, "the client left without asking for a shutdown"


def test_a_client_that_shows_no_markdown():
    only_text = {"textDocument": {"hover": {"contentFormat": ["plaintext"]}}}
    with Client(capabilities=only_text) as client:
        text = '{% set p = "lr1" %} {# *a* `b` #}\nINC {{ p }} 2;;BKPT;;'
        client.edit(uri := "untitled:a", text)
        alias, instruction = (client.ask("hover", uri, at)["contents"] for at in ("p }}", "INC"))
    assert alias["kind"] == "plaintext"
    assert alias["value"].startswith("p = lr1\n\n*a* `b`\n")
    assert "Reads the old value" in alias["value"]
    assert instruction["value"].startswith("INC dest imm\n\n")


def test_a_request_after_the_shutdown_is_refused():
    with Client() as client:
        client.request("shutdown")
        with pytest.raises(ServerError, match="shut down") as refusal:
            client.request("workspace/symbol", query="")
        assert refusal.value.code == -32600
    assert client.process.returncode == 0


def test_the_server_imports_no_emulator():
    script = "import sys, ipu_lsp.server; print({'numpy', 'ipu_emu', 'ipu_apps'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
