"""Fixes for operands, labels and imports, and the calls at which a problem is shown."""

import pytest

from ipu_lang.editor.code_actions import actions
from ipu_lang.editor.diagnostics import problems
from tests.lang.editor.editing import after, opened, write_files

LOAD = "{% set p, X = 'lr1', 'cr2' %}LDR_MULT_REG r0 "
TEN = "# ipu: isa=2026.10\n"
STORE = TEN + "ACTIVATE.QUANTIZE relu {} cr3 lr0;;"


def readings(text, path=None, code=None):
    """The text after each fix of the errors, or of one code. All must be guesses."""
    document, _ = opened(text, path)
    offered = actions(document, document.source.span(0, len(document.source.text)))
    fixes = [
        action.fix
        for action in offered
        if (found := action.diagnostic) and not action.fix.title.startswith("Ignore")
        if (found.code == code if code else found.severity == "error")
    ]
    assert all(fix.guess for fix in fixes)
    return [after(document.source, fix.edits).text for fix in fixes]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("SET cr2 lr0;;", ["SET lr0 cr2;;"]),
        (LOAD + "{{ X }} {{ p }};;", [LOAD + "{{ p }} {{ X }};;"]),
        ("ADD lr1 cr2 lr3;;", ["ADD lr1 lr3 cr2;;", "ADD lr1 lr2 lr3;;"]),
        ("INC 1 lr2;;", ["INC lr2 1;;"]),
        ("SET {{ 'cr2 lr0' }};;", []),
        ("INC CR2 1;;", ["INC LR2 1;;"]),
        ("LDR_MULT_REG lr1 lr0 cr2;;", ["LDR_MULT_REG r1 lr0 cr2;;"]),
        ("LDR_MULT_REG lr5 lr0 cr2;;", []),
        ("{% set p = 'cr1' %}INC {{ p }} 1;;", ["{% set p = 'lr1' %}INC {{ p }} 1;;"]),
        (TEN + "LD.MASK lr0 cr2.L;;", [TEN + "LD.MASK lr0 cr2;;"]),
        (STORE.format("cr15.L cr15"), [STORE.format("cr15.L cr15.H")]),
        (STORE.format("cr15.H cr15"), [STORE.format("cr15.H cr15.L")]),
        (STORE.format("cr15.L cr4"), [STORE.format(f"cr15.L cr4.{half}") for half in "HL"]),
        (STORE.format("cr15.L {{ 'cr15' }}"), [STORE.format("cr15.L {{ 'cr15' }}.H")]),
    ],
)
def test_a_wrong_operand(text, expected):
    assert readings(text) == expected


def test_one_half_as_both_ds_and_qf(tmp_path):
    text = STORE.format("cr15.L cr15.L")
    assert readings(text, code="ds-as-qf") == [STORE.format("cr15.L cr15.H")]
    apart = STORE.format("cr15.L cr4.H") + "ACTIVATE.QUANTIZE relu cr4.H cr5.H cr3 lr0;;"
    assert [d.code for d in problems(opened(apart)[0])].count("ds-as-qf") == 1
    write_files(tmp_path, {"ipu.toml": '[[case]]\nprogram = "k.asm"\nmode = "fp32"'})
    assert "ds-as-qf" not in [d.code for d in problems(opened(text, tmp_path / "k.asm")[0])]


@pytest.mark.parametrize(
    ("text", "first"),
    [
        (
            "SET lr0 cr0;;\n    INC lr0 1;;\n    BLT lr0 cr2 next;;\n    BKPT;;",
            "SET lr0 cr0;;\nnext:\n    INC lr0 1;;\n    BLT lr0 cr2 next;;\n    BKPT;;",
        ),
        ("BEQ lr0 cr2 done;; INC lr1 1;; BKPT;;", "BEQ lr0 cr2 done;; INC lr1 1;; done: BKPT;;"),
        ("BZ lr0 x;; BKPT;; NOP;; BKPT;;", "BZ lr0 x;; BKPT;; x: NOP;; BKPT;;"),
        ("again: NOP;; BZ lr0 loop;; BKPT;;", "again: NOP;; BZ lr0 again;; BKPT;;"),
        (TEN + "BZ lr0 1f;; HALT;;", TEN + "BZ lr0 1f;; 1: HALT;;"),
        (
            "{% macro m(n) %}BZ lr0 w{{ n }};; NOP;;{% endmacro %}{{ m(1) }}BKPT;;",
            "{% macro m(n) %}BZ lr0 w{{ n }};; w{{ n }}: NOP;;{% endmacro %}{{ m(1) }}BKPT;;",
        ),
        (
            "{% macro m() %}NOP;;{% endmacro %}SET lr0 cr0;; {{ m() }} BZ lr0 x;;",
            "{% macro m() %}NOP;;{% endmacro %}SET lr0 cr0;; x: {{ m() }} BZ lr0 x;;",
        ),
    ],
)
def test_a_missing_label(text, first):
    offered = readings(text)
    assert offered[0] == first
    for mended in offered:
        assert not opened(mended)[0].analysis.diagnostics


@pytest.mark.parametrize("text", ["B lr1;;", "B 3;;"])
def test_a_register_or_number_is_no_label_to_add(text):
    assert readings(text) == []


@pytest.mark.parametrize(
    ("head", "mended"),
    [
        ("{% set p = 'lr1' %}{% import 'a.inc' as a %}", "as a with context %}"),
        ("{% set p = 'lr1' %}{% import 'a.inc' as a without context -%}", "as a with context -%}"),
        ("{% import 'a.inc' as a %}{% set p = 'lr1' %}", None),
        ("{% macro other(p) %}{% endmacro %}{% import 'a.inc' as a %}", None),
    ],
)
@pytest.mark.parametrize("use", ["{{ p }}", "{{ p.lower() }}"])
def test_an_import_that_lacks_its_context(tmp_path, head, mended, use):
    write_files(tmp_path, {"a.inc": f"{{% macro m() %}}INC {use} 1;;{{% endmacro %}}"})
    path, code = tmp_path / "k.asm", "template" if "(" in use else "undefined-name"
    offered = readings(head + "\n{{ a.m() }}BKPT;;", path, code)
    assert [mended in text for text in offered] == ([True] if mended else [])
    for text in offered:
        assert problems(opened(text, path)[0]) == []


def marked(text, path=None):
    document, _ = opened(text, path)
    return [found for found in problems(document) if found.span.source == document.source]


@pytest.mark.parametrize(
    ("body", "good", "bad"),
    [
        ("INC {{ x }} 1;;", "'lr1'", ["'cr1'", "'cr2'"]),
        ("INC lr1 {{ x + 1 }};;", "1", ["'a'", "none"]),
        ("INC lr1 1{{ x }};;", "1", ["", ""]),
    ],
)
def test_each_bad_call_of_an_imported_macro_is_marked_with_its_chain(tmp_path, body, good, bad):
    library = f"{{% macro inner(x) %}}{body}{{% endmacro %}}\n"
    library += "{% macro outer(x) %}{{ inner(x) }}{% endmacro %}"
    write_files(tmp_path, {"a.inc": library})
    calls = [f"{{{{ a.outer({argument}) }}}}" for argument in (bad[0], good, bad[1])]
    text = "\n".join(["{% import 'a.inc' as a %}", *calls, "BKPT;;"])
    found = marked(text, tmp_path / "k.asm")
    assert [d.line for d in found] == [2, 4]
    assert (found[0].message != found[1].message) == (bad[0] != bad[1])
    for echo in found:
        assert echo.message.startswith("a.inc:1: ")
        assert [place.span.line for place in echo.related] == [1, 2]


def test_each_bad_call_has_its_own_fix():
    text = "{% macro m(r) %}INC {{ r }} 1;;{% endmacro %}\n{{ m('cr1') }}\n{{ m(r='cr2') }}"
    mended = [after(d.span.source, d.fix.edits).text for d in marked(text) if d.line > 1]
    assert mended == [text.replace("cr1", "lr1"), text.replace("cr2", "lr2")]


def test_a_warning_in_an_imported_macro_shows_at_its_call(tmp_path):
    write_files(tmp_path, {"a.inc": "{% macro m() %}BKPT;;\nINC lr0 1;;{% endmacro %}"})
    (found,) = marked("{% import 'a.inc' as a %}\n{{ a.m() }}", tmp_path / "k.asm")
    assert (found.code, found.severity, found.line) == ("unreachable-code", "warning", 2)


@pytest.mark.parametrize(
    ("body", "lines"),
    [
        ("INC lr1 {{ n }};;", [1, 3]),
        ("{% if n > 9 %}BAD;;{% endif %}XINC lr1 {{ n }};;", [1, 1]),
        ("INC lr1 1{{ '' if n < 9 }}; INC lr{{ 2 if n < 9 else 1 }} 1;;", [1, 3]),
    ],
)
def test_a_call_in_the_same_file_is_marked_only_if_it_is_at_fault(body, lines):
    text = f"{{% macro m(n) %}}{body}{{% endmacro %}}\n{{{{ m(1) }}}}\n{{{{ m(300) }}}}\nBKPT;;"
    assert [found.line for found in marked(text)] == lines
