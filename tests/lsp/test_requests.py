"""Each request, over stdio, on a buffer that was never saved, in both encodings."""

import pytest

from tests.lsp.client import Client, ServerError

URI = "untitled:Untitled-1"
# A form feed and U+2028 end no line, and each wide character shifts the rest of its line.
TEXT = """\
# a\fb\u2028c
{# 😀é #} {% set ptr = "lr1" %} {# the pointer #}
{% macro step(reg) %}
    INC {{ reg }} 1;;
{% endmacro %}
{# 😀é #} top: INC {{ ptr }} 1; BLT {{ ptr }} cr2 top;;
{# 😀é #} {{ step("lr2") }}
    DEC lr3 1;;
    BKPT;;
"""


@pytest.fixture(scope="module", params=["utf-16", "utf-8"])
def server(request):
    with Client(request.param) as client:
        assert client.capabilities["positionEncoding"] == request.param
        yield client


@pytest.fixture
def client(server):
    assert server.edit(URI, TEXT) == []
    return server


def texts(client, located):
    return [client.text_in(URI, item["range"]) for item in located]


def test_diagnostics_come_and_go(client):
    (found,) = client.edit(URI, TEXT.replace("{# 😀é #} {{ step", "{# 😀é #} BAD;; {{ step"))
    column = {"utf-16": 10, "utf-8": 13}[client.encoding]
    assert found["range"]["start"] == {"line": 6, "character": column}
    assert texts(client, [found]) == ["BAD"]
    assert (found["code"], found["severity"], found["source"]) == ("unknown-mnemonic", 1, "ipu")
    assert client.edit(URI, TEXT) == []


def test_a_mistake_in_a_macro_names_the_call(client):
    found, call = client.edit(URI, TEXT.replace('"lr2"', '"cr2"'))
    assert texts(client, [call]) == ['{{ step("cr2") }}']
    (related,) = found["relatedInformation"]
    assert texts(client, [found, related["location"]]) == ["{{ reg }}", '{{ step("cr2") }}']
    assert related["location"]["uri"] == URI


def test_what_is_unused_is_faded(client):
    (found,) = client.edit(URI, TEXT.replace("    DEC", "idle: DEC"))
    assert (texts(client, [found]), found["severity"], found["tags"]) == (["idle"], 4, [1])


def test_a_byte_order_mark_and_crlf(client):
    found = client.edit(URI, "\ufeffBAD;;\r\nINC lr0 300;;\r\n")
    assert texts(client, found) == ["BAD", "300"]
    (edit,) = client.ask("ipu/revisionEdit", URI, isa="2026.08")
    assert client.applied(URI, [edit]).startswith("\ufeff# ipu: isa=2026.08\r\nBAD")


def test_edits_that_come_as_ranges(client):
    client.edit(URI, "\ufeff{# 😀é #} INC lr0 1;;\r\nBKPT;;\r\n")
    changes = []
    for old, new in (("lr0", "lr99"), ("BKPT", "BAD;;\r\nBKPT"), ("😀", "😀😀")):
        text = client.texts[URI]
        start, end = (client.position(URI, text.index(old) + n) for n in (0, len(old)))
        changes.append({"range": {"start": start, "end": end}, "text": new})
        client.texts[URI] = text.replace(old, new)
    client.versions[URI] += 1
    item = {"uri": URI, "version": client.versions[URI]}
    client.notify("textDocument/didChange", textDocument=item, contentChanges=changes)
    assert texts(client, client.diagnostics(URI)) == ["lr99", "BAD"]
    (edit,) = client.ask("ipu/revisionEdit", URI, isa="2026.08")
    assert edit["newText"].endswith("\r\n")


def test_status_reports_the_revision_and_the_bundle_count(client):
    assert client.wait_for("ipu/status") == {
        "uri": URI,
        "isa": "2026.08",
        "reason": "detected",
        "bundles": 4,
        "revisions": ["2026.03", "2026.08", "2026.10"],
    }


def test_hover_describes_an_alias(client):
    found = client.ask("hover", URI, "ptr")
    assert texts(client, [found]) == ["ptr"]
    assert found["contents"]["value"].startswith("`ptr` = `lr1`\n\nthe pointer")


def test_definition_references_and_highlights_are_found(client):
    (label,) = client.ask("definition", URI, "top")
    assert client.offset(URI, label["range"]["start"]) == TEXT.index("top")
    for declaration, count in ((True, 3), (False, 2)):
        found = client.ask("references", URI, "ptr", context={"includeDeclaration": declaration})
        assert texts(client, found) == ["ptr"] * count
    assert [found["kind"] for found in client.ask("documentHighlight", URI, "ptr")] == [3, 2, 2]


def test_rename_edits_every_use_or_is_refused(client):
    assert client.text_in(URI, client.ask("prepareRename", URI, "ptr")) == "ptr"
    changes = client.ask("rename", URI, "ptr", newName="row")["changes"]
    assert client.applied(URI, changes[URI]) == TEXT.replace("ptr", "row")
    with pytest.raises(ServerError, match="Cannot rename: `step` is already defined"):
        client.ask("rename", URI, "ptr", newName="step")


def test_completion_and_signature(client):
    client.write(URI, "{# 😀é #} ACC.ADD; MULT.R")
    end = client.whole(URI)["end"]
    items = {item["label"]: item for item in client.ask("completion", URI, position=end)["items"]}
    assert "ACC.MAX" not in items
    assert items["INC"]["insertTextFormat"] == 2
    completed = client.applied(URI, [items["INC"]["textEdit"]])
    assert completed == "{# 😀é #} ACC.ADD; INC ${1:dest} ${2:imm}"
    client.write(URI, "{% macro m(é, b) %}{% endmacro %}{{ m(1, 2")
    found = client.ask("signatureHelp", URI, "2")
    assert found["signatures"][0]["activeParameter"] == found["activeParameter"]
    start = {"utf-16": 5, "utf-8": 6}[client.encoding]
    assert found["signatures"][0]["parameters"][found["activeParameter"]]["label"] == [
        start,
        start + 1,
    ]


def test_hints_and_lenses_follow_the_settings(client):
    def hints():
        found = client.ask("inlayHint", URI, range=client.whole(URI))
        return [(hint["label"], client.offset(URI, hint["position"])) for hint in found]

    assert ("old", TEXT.index(" cr2")) in hints()
    assert ("@0 ptr=lr1", TEXT.index("top;;") + 5) in hints()
    assert texts(client, client.ask("codeLens", URI)) == ["top"]
    off = {"inlayHints": {"aliasSummary": False, "bundles": False}, "codeLens": {"enabled": False}}
    client.notify("workspace/didChangeConfiguration", settings={"ipu": off})
    client.wait_for("workspace/inlayHint/refresh")
    assert [label for label, _ in hints()] == ["old"]
    assert client.ask("codeLens", URI) == []
    client.settings = {
        "inlayHints.aliases": True,
        "inlayHints.bundles": True,
        "codeLens.enabled": True,
    }
    client.notify("workspace/didChangeConfiguration", settings=None)
    client.wait_for("workspace/inlayHint/refresh")
    assert {"=lr1 old", "=lr1", "@0"} <= {label for label, _ in hints()}


def test_inline_values_name_the_registers(client):
    stop = {"start": {"line": 5, "character": 0}, "end": {"line": 5, "character": 0}}
    context = {"frameId": 1, "stoppedLocation": stop}
    found = client.ask("inlineValue", URI, range=client.whole(URI), context=context)
    assert [value["expression"] for value in found] == ["reg", "ptr", "cr2"]
    assert texts(client, found) == ["{{ reg }}", "{{ ptr }}", "cr2"]


def test_symbols_folds_and_tokens(client):
    outline = client.ask("documentSymbol", URI)
    assert [client.text_in(URI, s["selectionRange"]) for s in outline] == ["ptr", "step", "top"]
    assert [s["name"] for s in client.request("workspace/symbol", query="st")] == ["step"]
    assert {"startLine": 2, "endLine": 3} in client.ask("foldingRange", URI)
    data = client.ask("semanticTokens/full", URI)["data"]
    kinds = client.capabilities["semanticTokensProvider"]["legend"]["tokenTypes"]
    tokens, line, column = [], 0, 0
    for down, right, length, kind, _ in zip(*[iter(data)] * 5, strict=True):
        line, column = line + down, right + (0 if down else column)
        start, end = ({"line": line, "character": column + n} for n in (0, length))
        tokens.append((client.text_in(URI, {"start": start, "end": end}), kinds[kind]))
    assert tokens[5:9] == [
        ("top", "label"),
        ("INC", "keyword"),
        ("ptr", "variable"),
        ("BLT", "keyword"),
    ]


def test_code_actions_are_offered_and_filtered_by_kind(client):
    def offered(text, **context):
        at = client.position(URI, client.texts[URI].index(text))
        where = {"start": at, "end": at}
        found = client.ask("codeAction", URI, range=where, context={"diagnostics": [], **context})
        return [(a["kind"], client.applied(URI, a["edit"]["changes"][URI])) for a in found]

    assert offered("DEC") == [("refactor.rewrite", TEXT.replace("lr3 1;;", "lr3 1;"))]
    assert offered("DEC", only=["quickfix"]) == []
    client.write(URI, TEXT.replace("cr2 top", "cr2, top"))
    assert offered(",") == [("quickfix", TEXT)]


def test_formatting_edits_a_valid_file_only(client):
    options = {"tabSize": 4, "insertSpaces": True}
    client.write(URI, "# 😀\nINC lr0 1 ;; # é\nBKPT;;\n")
    formatted = client.applied(URI, client.ask("formatting", URI, options=options))
    assert formatted == "# 😀\n    INC lr0 1;;  # é\n    BKPT;;\n"
    client.write(URI, "INC lr0 ;;")
    assert client.ask("formatting", URI, options=options) == []
    assert (
        "does not assemble: line 1: `INC` takes" in client.wait_for("window/showMessage")["message"]
    )


def test_the_custom_requests(client):
    view = client.ask("ipu/expansion", URI)
    client.texts["view"] = view["text"]
    mapped = {client.text_in("view", m["expanded"]): m for m in view["mappings"]}
    del client.texts["view"]
    step = mapped["INC lr2 1"]
    assert texts(client, [step["source"], *step["callers"]]) == [
        "INC {{ reg }} 1",
        '{{ step("lr2") }}',
    ]
    free = client.ask("ipu/freeRegisters", URI)
    assert (free["lr"][:2], free["cr"][0]) == (["lr0", "lr4"], "cr3")
    client.edit(URI, client.applied(URI, client.ask("ipu/revisionEdit", URI, isa="2026.10")))
    status = client.wait_for("ipu/status")
    assert (status["isa"], status["reason"]) == ("2026.10", "the ipu: comment")


def test_a_bad_request_is_refused_and_the_next_is_answered(client):
    for method, params, problem in (
        ("ipu/revisionEdit", {"textDocument": {"uri": URI}, "isa": "1999"}, "unknown ISA revision"),
        ("ipu/revisionEdit", {"textDocument": {"uri": URI}}, "needs a `isa`"),
        ("ipu/cases", {}, "needs a `uri`"),
        ("textDocument/hover", {"textDocument": {"uri": URI}}, "needs a `uri`"),
        ("ipu/nothing", {}, "Not Found"),
    ):
        with pytest.raises(ServerError, match=problem):
            client.request(method, **params)
    client.send_body(b"{not json")
    assert client.ask("hover", "untitled:other", position={"line": 0, "character": 0}) is None
    assert client.ask("hover", URI, position={"line": 99, "character": 99}) is None
    assert client.ask("hover", URI, "BKPT")
