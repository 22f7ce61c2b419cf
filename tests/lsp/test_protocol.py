"""The server's life cycle, and what differs from client to client."""

import pytest

from tests.lsp.client import Client, ServerError

URI = "untitled:a"


def test_only_initialize_may_come_first_and_it_may_hold_unknown_values():
    future = {
        "general": {"positionEncodings": ["utf-64", "utf-16"]},
        "workspace": {"symbol": {"symbolKind": {"valueSet": [1, 99]}}},
        "textDocument": {
            "hover": {"contentFormat": ["asciidoc", "markdown"]},
            "completion": {"completionItemKind": {"valueSet": [99]}, "insertTextMode": 9},
            "publishDiagnostics": {"tagSupport": {"valueSet": [1, 9]}},
            "semanticTokens": {
                "requests": {},
                "tokenTypes": [],
                "tokenModifiers": [],
                "formats": ["absolute"],
            },
        },
    }
    with Client(name=None) as client:
        client.write("untitled:early", "BAD;;")
        with pytest.raises(ServerError) as refusal:
            client.request("workspace/symbol", query="")
        assert refusal.value.code == -32002
        client.request("initialize", processId=None, capabilities=future, trace="compact")
        client.notify("initialized")
        assert client.edit(URI, "BKPT;;") == []
        assert client.ask("hover", URI, "BKPT")["contents"]["kind"] == "markdown"
        assert client.ask("hover", "untitled:early", "BAD") is None
        with pytest.raises(ServerError, match="is initialized"):
            client.request("initialize", processId=None, capabilities={})


def test_a_client_with_no_code_action_literals_and_no_markdown_documentation():
    with Client(capabilities={"workspace": {"applyEdit": True}}) as client:
        assert client.capabilities["codeActionProvider"] is True
        client.edit(URI, "INC lr0, 1; BKPT;;")
        (action,) = client.ask(
            "codeAction", URI, range=client.whole(URI), context={"diagnostics": []}
        )
        client.request(
            "workspace/executeCommand", command=action["command"], arguments=action["arguments"]
        )
        edits = client.wait_for("workspace/applyEdit")["edit"]["changes"][URI]
        assert client.applied(URI, edits) == "INC lr0 1; BKPT;;"
        (signature,) = client.ask("signatureHelp", URI, "1;")["signatures"]
        items = client.ask("completion", URI, "INC")["items"]
        for documented in (signature, *signature["parameters"], *items):
            assert "`" not in documented["documentation"].strip()
        assert not any("command" in item for item in items)


@pytest.fixture(scope="module")
def vs_code():
    settings = {"inlayHints": {"aliases": True}}
    with Client(name="Visual Studio Code", settings=settings) as client:
        client.wait_for("workspace/inlayHint/refresh")
        yield client


def test_settings_are_pulled_at_the_start(vs_code):
    vs_code.edit(URI, "{% set p = 'lr1' %}INC {{ p }} 1; BKPT;;")
    assert vs_code.ask("inlayHint", URI, range=vs_code.whole(URI))[0]["label"] == "=lr1"


@pytest.mark.parametrize(
    ("text", "label", "inserted", "command"),
    [
        ("IN$", "INC", "INC ${1:dest} ${2:imm}", "editor.action.triggerParameterHints"),
        ("BK$", "BKPT", "BKPT", None),
        ("BNE lr1$ reg2 label", "lr1", "lr1", "jumpToNextSnippetPlaceholder"),
        ("BNE lr1$\nBKPT;;", "lr1", "lr1 ", "editor.action.triggerParameterHints"),
        ("SET lr1 cr$", "cr5", "cr5", None),
    ],
)
def test_accepting_a_completion_leads_on_to_the_next_operand(
    vs_code, text, label, inserted, command
):
    vs_code.write(URI, text.replace("$", ""))
    items = vs_code.ask("completion", URI, position=vs_code.position(URI, text.index("$")))["items"]
    (item,) = (item for item in items if item["label"] == label)
    assert (item["textEdit"]["newText"], item.get("command", {}).get("command")) == (
        inserted,
        command,
    )


def test_a_large_file_gets_its_errors_before_its_lints(vs_code):
    text = "INC lr0 1; INC lr0 2;;\n" + "INC lr1 1;;\n" * 60 + "BAD;;"
    assert [found["code"] for found in vs_code.edit(URI, text)] == ["unknown-mnemonic"]
    assert [found["code"] for found in vs_code.diagnostics(URI)] == [
        "lr-conflict",
        "unknown-mnemonic",
    ]
    assert len(vs_code.edit(URI, f"{text}\n")) == 2, (
        "the same errors again would make lints flicker"
    )
