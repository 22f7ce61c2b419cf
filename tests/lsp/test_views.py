"""Generated views, closed files, and the optimizer in the background."""

import pytest

import ipu_lang
from tests.lang.editor.editing import write_files
from tests.lsp.client import Client, ServerError

MAIN = '{% from "lib.inc" import step %}\n{{ step("lr1") }}\nBKPT;;\n'
LIBRARY = "{% macro step(reg) %}INC {{ reg }} 1;;{% endmacro %}\n"
SCALE = """\
{% set row = "lr1" %}
{% macro multiply() %}MULT.RC.VV lr0 r0 0 lr0 cr15.L cr15.H;;{% endmacro %}
      SET lr0 cr0;;
      SET {{ row }} cr0;;
      LD.MULT r0 lr0 cr2;;
next: LD.MULT.CYCLIC {{ row }} cr3 lr0;;
      {{ multiply() }}
      ACC.ADD.FIRST;;
      ACTIVATE.QUANTIZE relu cr15.L cr15.H cr4 {{ row }};;
      INC {{ row }} 1;;
      BLT.S {{ row }} cr5 next;;
      HALT;;
"""


@pytest.fixture(scope="module")
def client():
    with Client() as client:
        yield client


def announced(client, uri):
    return client.wait_for("ipu/status", lambda status: status["uri"] == uri)


def test_a_view_outlasts_the_tab_of_its_source(client, tmp_path):
    def view():
        client.heard.clear()
        return client.ask("ipu/expansion", uri)["text"]

    write_files(tmp_path, {"k.asm": MAIN, "lib.inc": LIBRARY})
    client.edit(uri := (tmp_path / "k.asm").as_uri(), MAIN.replace("lr1", "lr2"))
    assert "INC lr2 1" in view()
    client.close(uri)
    announced(client, uri)
    assert "INC lr1 1" in view()
    client.write((tmp_path / "lib.inc").as_uri(), LIBRARY.replace("1;;", "2;;"))
    announced(client, uri)
    assert "INC lr1 2" in view()
    write_files(tmp_path, {"k.asm": MAIN.replace("lr1", "lr10")})
    announced(client, uri)
    assert "INC lr10 2" in view()
    assert client.ask("ipu/expansion", (tmp_path / "none.asm").as_uri()) is None


def test_the_revision_of_an_imported_file_is_changed_in_its_program(client, tmp_path):
    write_files(tmp_path, {"k.asm": MAIN, "lib.inc": LIBRARY})
    program, library = ((tmp_path / name).as_uri() for name in ("k.asm", "lib.inc"))
    client.edit(library, LIBRARY)
    assert announced(client, library)["program"] == program
    with pytest.raises(ServerError, match=r"has the revision of k\.asm"):
        client.ask("ipu/revisionEdit", library, isa="2026.10")
    (edit,) = client.ask("ipu/revisionEdit", program, isa="2026.10")
    client.write(program, edit["newText"] + MAIN)
    client.wait_for("ipu/status", lambda s: (s["uri"], s["isa"]) == (library, "2026.10"))


def test_a_revision_that_the_case_sets_is_not_changed_by_a_comment(client, tmp_path):
    write_files(tmp_path, {"ipu.toml": '[[case]]\nprogram = "k.asm"\nisa = "2026.08"'})
    client.edit(uri := (tmp_path / "k.asm").as_uri(), "BKPT;;")
    with pytest.raises(ServerError, match=r"change it in ipu\.toml"):
        client.ask("ipu/revisionEdit", uri, isa="2026.10")


@pytest.mark.slow
def test_the_lens_gains_the_optimized_figure_and_the_view_is_linked(client):
    def title():
        (lens,) = client.ask("codeLens", uri)
        return lens["command"]["title"]

    client.edit(uri := "untitled:scale", SCALE)
    assert title() == "6 bundles a pass · multiplier 17%"
    client.wait_for("workspace/codeLens/refresh")
    assert title() == "6 bundles a pass; 1 when optimized · multiplier 17%"
    client.edit(uri, f"# The same code.\n{SCALE}")
    assert "1 when optimized" in title()

    view = client.ask("ipu/optimized", uri)
    assert view["text"].startswith("# next: 6 -> 1 bundles a pass, at the bound\n")
    assert ipu_lang.assemble(view["text"]).binary == ipu_lang.assemble(SCALE, optimize=True).binary
    client.texts["view"] = view["text"]
    copies = [m for m in view["mappings"] if "MULT.RC" in client.text_in("view", m["expanded"])]
    assert len(copies) > 1
    for copy in copies:
        assert client.text_in(uri, copy["source"]["range"]).startswith("MULT.RC.VV")
        assert client.text_in(uri, copy["callers"][0]["range"]) == "{{ multiply() }}"

    client.edit(uri, SCALE.replace("HALT", "HALT 1"))
    assert "optimized" not in title()
    assert client.ask("ipu/optimized", uri)["text"].startswith("# Not optimized: line 12: ")
