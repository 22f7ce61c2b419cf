import pytest

from ipu_lang.editor.rename import RenameError, prepare_rename, rename
from ipu_lang.editor.workspace import Workspace
from ipu_lang.source import Source
from tests.lang.editor.editing import KERNEL_TOML, after, opened, write_files

NEW = "# ipu: isa=2026.10\n"


def renamed(text, name, path=None):
    document, annotated = opened(text, path)
    edits = rename(document, annotated.cursor, name, Workspace((), [annotated.source]))
    return after(document.source, edits).text


@pytest.mark.parametrize(
    ("before", "name", "expected"),
    [
        ("$0top: B top;; # top", "again", "again: B again;; # top"),
        (
            "top: {% if false %}B top;;{% endif %}B top$0;;",
            "a",
            "a: {% if false %}B a;;{% endif %}B a;;",
        ),
        (
            "{% for i in [0, 1] %}row_{{ i }}: B row_{{ i }};;{% endfor %}B $0row_1;;",
            "r",
            "{% for i in [0, 1] %}r{{ i }}: B r{{ i }};;{% endfor %}B r1;;",
        ),
        (
            "{% for p in ['a', 'bb'] %}{{ p }}_e$0nd: BKPT;;{% endfor %}B a_end;; B bb_end;;",
            "_x",
            "{% for p in ['a', 'bb'] %}{{ p }}_x: BKPT;;{% endfor %}B a_x;; B bb_x;;",
        ),
        (
            "{% macro m(p) %}{{ p }}_1: B {{ p }}_2;; {{ p }}_2: BKPT;;{% endmacro %}"
            "{{ m('a') }} B $0a_1;; B a_2;;",
            "b",
            "{% macro m(p) %}{{ p }}_1: B {{ p }}_2;; {{ p }}_2: BKPT;;{% endmacro %}"
            "{{ m('b') }} B b_1;; B b_2;;",
        ),
        (
            "{% macro go(to) %}B {{ to }};;{% endmacro %}$0a: {{ go('a') }} b: {{ go('b') }}",
            "c",
            "{% macro go(to) %}B {{ to }};;{% endmacro %}c: {{ go('c') }} b: {{ go('b') }}",
        ),
        (NEW + "1: B 1f;; 1: B $01b;; 1: B 1b;;", "7", NEW + "1: B 7f;; 7: B 7b;; 1: B 1b;;"),
        (NEW + "B 1f;; $01: B 1b;;", "top", NEW + "B top;; top: B top;;"),
        (NEW + "B top;; $0top: B top;;", "2", NEW + "B 2f;; 2: B 2b;;"),
        (
            "{% set p = 'lr1' %}{% macro m(p) %}INC {{ p }} 1;;{% endmacro %}{{ m(p=$0p) }}",
            "q",
            "{% set q = 'lr1' %}{% macro m(p) %}INC {{ p }} 1;;{% endmacro %}{{ m(p=q) }}",
        ),
        (
            "{% set p = 'lr1' %}{% macro m($0p) %}INC {{ p }} 1;;{% endmacro %}{{ m(p=p) }}",
            "é",
            "{% set p = 'lr1' %}{% macro m(é) %}INC {{ é }} 1;;{% endmacro %}{{ m(é=p) }}",
        ),
        (
            "{% set $0n = n | default(4) %}INC lr0 {{ n }};;",
            "k",
            "{% set k = n | default(4) %}INC lr0 {{ k }};;",
        ),
        (
            "{% set $0p = 'lr1' %}INC {{ p }} 1;; INC {{ p",
            "q",
            "{% set q = 'lr1' %}INC {{ q }} 1;; INC {{ q",
        ),
        (
            "{# ipu:params\nn: int = 2\n#}INC lr0 {{ $0n }}; HALT;;",
            "rows",
            "{# ipu:params\nrows: int = 2\n#}INC lr0 {{ rows }}; HALT;;",
        ),
    ],
)
def test_rename(before, name, expected):
    assert renamed(before, name) == expected


@pytest.mark.parametrize(
    ("text", "name", "reason"),
    [
        ("$0a: B b;; b: B a;;", "b", "is already defined"),
        ("$0a: B a;; {% if false %}b: B b;;{% endif %}", "b", "is already defined"),
        ("$0a: B a;;", "two words", "cannot be a label"),
        ("B $0nowhere;;", "a", "undefined label"),
        ("IN$0C lr0 1;;", "a", "only labels"),
        ("{% for i in [0] %}a{{ i }}: BKPT;;{% endfor %} B a0$0;;", "1", "computes `0`"),
        (NEW + "$01: INC lr0 1;; 2: B 1b;;", "2", "would change the binary"),
        ("{% set $0a = 1 %}{% set b = 1 %}INC lr0 {{ a }};;", "b", "is already defined"),
        ("{% set $0a = 1 %}{% macro m(b) %}{{ a }}{% endmacro %}BKPT;;", "b", "is already defined"),
        (
            "{% set $0a = 1 %}{% if false %}{{ range(2) }}{% endif %}BKPT;;",
            "range",
            "is already defined",
        ),
        ("{% set $0a = 1 %}BKPT;;", "if", "cannot be a name"),
        ("{% set $0a = 1 %}BKPT;;", "a }}", "cannot be a name"),
        ("{{ $0range(2) }}", "r", "from outside"),
        ("INC lr0 {{ $0n }};;", "r", "not defined"),
        (
            "{% macro m($0n=1) %}INC lr0 {{ n }};;{% endmacro %}{{ m(**{'n': 2}) }}",
            "k",
            "no keyword argument",
        ),
        (
            "{% macro $0m() %}{% endmacro %}INC lr0 {{ m.name | length }};;",
            "longer",
            "would change the binary",
        ),
    ],
)
def test_refusal(text, name, reason):
    with pytest.raises(RenameError, match=reason):
        renamed(text, name)


@pytest.mark.parametrize(
    "text",
    [
        "{% for i in [1] %}row_{{ i }}: BKPT;;{% endfor %}\nB r$0ow_1;;\n  ^^^^^^",
        NEW + "12: B 1$02b;;\n      ^^^^",
    ],
)
def test_only_the_written_part_of_a_label_is_offered(text):
    document, annotated = opened(text)
    assert [prepare_rename(document, annotated.cursor)] == annotated.spans()


def test_a_librarys_macro_is_renamed_in_every_program(tmp_path):
    files = {
        "a.asm": '{% from "lib.j2" import step %}{{ step() }}',
        "sub/b.asm": '{% import "lib.j2" as lib %}{{ lib.step() }}',
        "c.asm": "{% macro step() %}BKPT;;{% endmacro %}{{ step() }}",
        "ipu.toml": 'include = ["."]',
    }
    write_files(tmp_path, files)
    document, annotated = opened("{% macro $0step() %}BKPT;;{% endmacro %}", tmp_path / "lib.j2")
    edits = rename(document, annotated.cursor, "stop", Workspace([tmp_path], [annotated.source]))
    assert after(document.source, edits).text == "{% macro stop() %}BKPT;;{% endmacro %}"
    for name, text in files.items():
        expected = text if name == "c.asm" else text.replace("step", "stop")
        assert after(Source.read(tmp_path / name), edits).text == expected


def test_an_alias_is_renamed_in_all_who_share_an_included_file(tmp_path):
    other = '{% set p = "lr2" %}{% include "body.inc" %}'
    write_files(tmp_path, {"body.inc": "INC {{ p }} 1;;", "other.asm": other})
    document, annotated = opened(other.replace("p =", "$0p ="), tmp_path / "main.asm")
    edits = rename(document, annotated.cursor, "q", Workspace([tmp_path], [annotated.source]))
    assert sorted(e.span.source.path.name for e in edits) == ["body.inc", "main.asm", "other.asm"]


def test_a_name_from_a_configuration_file_is_refused(tmp_path):
    write_files(tmp_path, {"scale/kernel.toml": KERNEL_TOML})
    with pytest.raises(RenameError, match=r"declared in kernel\.toml"):
        renamed("SET lr0 {{ cr.$0x }}; HALT;;", "z", tmp_path / "scale/scale.asm")


def test_a_rename_that_breaks_another_case_is_refused(tmp_path):
    cases = '[[case]]\nprogram = "a.asm"\n[[case]]\nname = "b"\nprogram = "a.asm"\ndefine.n = 9'
    write_files(tmp_path, {"ipu.toml": cases})
    text = "{% if n is not defined %}{% set $0n = 4 %}{% endif %}INC lr0 {{ n }};;"
    with pytest.raises(RenameError, match=r"would change the binary of a\.asm"):
        renamed(text, "k", tmp_path / "a.asm")
