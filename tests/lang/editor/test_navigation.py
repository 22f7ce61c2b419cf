import pytest

from ipu_lang.editor.navigation import definitions, highlights, references
from ipu_lang.editor.workspace import Workspace
from tests.lang.editor.editing import KERNEL_TOML, VERTEX, at_cursor, opened, places, write_files

# `def` marks what the cursor leads to, `set` another declaration, and `use` any other reference.
CASES = {
    "label": """
        top: INC lr0 1;;
        ^^^ def
        BNE lr0 cr2 t$0op;; B top;;
                    ^^^^^ use
                              ^^^ use
    """,
    "label in a half-typed file": """
        top: INC lr0
        ^^^ def
        BNE lr0 nonsense top$0
                         ^^^ use
    """,
    "spliced label": """
        {% for i in range(2) %}row_{{ i }}: INC lr0 1;;{% endfor %}
                               ^^^^^^^^^^^ def
        B $0row_1;;
            ^^^^^ use
    """,
    "label passed as a string": """
        {% macro go(to) %}B {{ to }};;{% endmacro %}
                            ^^^^^^^^ use
        a: {{ go("$0a") }}
        ^ def
                    ^ use
        b: {{ go("b") }}
    """,
    "label in a branch that is not rendered": """
        $0top: BKPT;;
          ^^^ def
        {% if false %}B top;;{% endif %}
                        ^^^ use
    """,
    "local labels": """
        # ipu: isa=2026.10
        1: B 1f;;
             ^^ use
        1: INC lr0 1;;
        ^ def
        B $01b;;
            ^^ use
        1: B 1b;;
    """,
    "local labels in a macro that nothing calls": """
        # ipu: isa=2026.10
        1: HALT;;
        {% macro m() %}1: B $01b;;{% endmacro %}
                       ^ def
                              ^^ use
    """,
    "alias set twice": """
        {% set p = "lr1" %} INC {{ p }} 1;;
               ^ set
                                   ^ use
        {% set p = "lr2" %} INC {{ $0p }} 1;;
               ^ def
                                     ^ use
    """,
    "a parameter hides an alias": """
        {% set p = "lr1" %}
        {% macro m(p) %}INC {{ p$0 }} 1;;{% endmacro %}
                   ^ def
                               ^ use
        {{ m(p=p) }}
             ^ use
    """,
    "a macro sees what is set below it": """
        {% macro m() %}INC {{ $0p }} 1;;{% endmacro %}
                                ^ use
        {% set p = "lr1" %}{{ m() }}
               ^ def
    """,
    "a set in a loop is the loop's own": """
        {% set n = 1 %}
               ^ def
        {% for i in [1] %}{% set n = n + 1 %}INC lr0 {{ n }};;{% endfor %}
                                     ^ use
        INC lr0 {{ $0n }};;
                     ^ use
    """,
    "a conditional set in a loop may leave the outer value": """
        {% set $0n = 1 %}
                 ^ def
        {% for i in [1] %}{% if i %}{% set n = 2 %}{% endif %}INC lr0 {{ n }};;{% endfor %}
                                           ^ set
                                                                         ^ use
    """,
    "with, and a loop's filter": """
        {% for a, b in [(1, 2)] if b %}{% with a = b$0 %}INC lr0 {{ a }};;{% endwith %}{% endfor %}
                  ^ def
                                   ^ use
                                                   ^ use
    """,
    "namespace member": """
        {% set ns = namespace(n=-1) %}{% set ns.n = ns.$0n + 1 %}BKPT;;
                              ^ def
                                                ^ use
                                                         ^ use
    """,
    "macro": """
        {% macro macro_(macro_=1) %}BKPT;;{% endmacro %}{% call $0macro_() %}{% endcall %}
                 ^^^^^^ def
                                                                  ^^^^^^ use
    """,
    "broken tags and an open block": """
        {% set p = "lr1" %}
               ^ def
        {% if p == %}
              ^ use
        {% for i in range(2) %}
        INC {{ p$0
               ^ use
    """,
    "header parameter": """
        {# ipu:params
        rows: int = 2
        ^^^^ def
        #}
        INC lr0 {{ rows$0 }}; HALT;;
                   ^^^^ use
    """,
}


@pytest.mark.parametrize("text", CASES.values(), ids=CASES)
def test_definition_and_references(text):
    document, annotated = opened(text)
    assert definitions(document, annotated.cursor) == annotated.spans("def")
    expected = sorted(
        (mark.span.start, mark.span.end, mark.code != "use") for mark in annotated.marks
    )
    found = references(document, annotated.cursor, Workspace())
    assert [(span.start, span.end, declares) for span, declares in found] == expected
    assert highlights(document, annotated.cursor) == found


def test_a_register_is_highlighted_through_aliases_and_pairs():
    document, annotated = opened("""
        {% set p = "lr1" %}
        INC $0lr1 1; INC lr2 1;; INC {{ p }} 1;; ADDBI lrd0 1;;
              ^^^
                                     ^^^^^^^
                                                       ^^^^
    """)
    assert [found.span for found in highlights(document, annotated.cursor)] == annotated.spans()


def test_nothing_is_found_in_blank_text():
    assert at_cursor(definitions, "top: BKPT;;  $0  # top") == []


LIBRARY = {
    "lib/steps.asm.j2": """
        {% set one = 1 %}
        {% macro step(reg) %}INC {{ reg }} {{ one }};;{% endmacro %}
    """,
    "body.inc": "INC {{ p }} 1;;",
    "other.asm": '{% from "lib/steps.asm.j2" import step as go, step %}{{ go(reg="lr1") }}',
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{% import "lib/steps.asm.j2" as s %}{{ s.st$0ep("lr0") }}', "steps.asm.j2:2:step"),
        ('{% from "lib/steps.asm.j2" import step %}{{ step(r$0eg="lr0") }}', "steps.asm.j2:2:reg"),
        (
            '{% if false %}{% from "lib/steps.asm.j2" import $0one %}{% endif %}',
            "steps.asm.j2:1:one",
        ),
        ('{% include "bo$0dy.inc" %}', "body.inc:1:"),
    ],
)
def test_definition_in_another_file(tmp_path, text, expected):
    write_files(tmp_path, LIBRARY)
    assert places(at_cursor(definitions, text, tmp_path / "main.asm")) == [expected]


def test_references_reach_every_program_that_imports_the_macro(tmp_path):
    write_files(tmp_path, LIBRARY)
    text = '{% import "lib/steps.asm.j2" as s %}\n{{ s.st$0ep("lr0") }}'
    document, annotated = opened(text, tmp_path / "main.asm")
    found = references(document, annotated.cursor, Workspace([tmp_path], [annotated.source]))
    assert places(span for span, _ in found) == [
        "steps.asm.j2:2:step",
        "main.asm:2:step",
        "other.asm:1:step",
        "other.asm:1:step",
    ]


def test_an_included_file_sees_its_includers_names(tmp_path):
    write_files(tmp_path, {"main.asm": '{% set p = "lr1" %}{% include "body.inc" %}BKPT;;'})
    found = at_cursor(definitions, "INC {{ $0p }} 1;;", tmp_path / "body.inc")
    assert places(found) == ["main.asm:1:p"]


@pytest.mark.parametrize(("context", "expected"), [("", []), ("with context", ["main.asm:1:p"])])
def test_an_imported_file_sees_them_only_with_context(tmp_path, context, expected):
    main = f'{{% set p = "lr1" %}}{{% import "m.j2" as m {context} %}}BKPT;;'
    write_files(tmp_path, {"main.asm": main})
    text = "{% macro m() %}INC {{ $0p }} 1;;{% endmacro %}"
    assert places(at_cursor(definitions, text, tmp_path / "m.j2")) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [("cr.$0x", "10:x"), ('lr["ro$0ws"]', "12:rows"), ("$0rows", "4:rows"), ("shapes.y$0", "7:y")],
)
def test_a_library_kernels_names_lead_to_its_toml(tmp_path, name, expected):
    write_files(tmp_path, {"scale/kernel.toml": KERNEL_TOML})
    found = at_cursor(definitions, f"HALT;; # {{{{ {name} }}}}", tmp_path / "scale/scale.asm")
    assert places(found) == [f"kernel.toml:{expected}"]


def test_a_vertexs_operand_leads_to_its_header():
    (found,) = at_cursor(definitions, VERTEX + "LDR_MULT_REG r0 lr0 {{ $0y.base }}; BKPT;;")
    assert (found.line, found.text) == (3, "y")


def test_a_cr_leads_to_the_case_that_sets_it(tmp_path):
    write_files(tmp_path, {"ipu.toml": '[[case]]\nprogram = "a.asm"\ncr = { 2 = 64 }'})
    assert places(at_cursor(definitions, "SET lr0 $0cr2;;", tmp_path / "a.asm")) == ["ipu.toml:3:2"]
