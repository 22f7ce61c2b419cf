"""Each mistake is reported once, at the author's text, with a remedy."""

import pytest

from ipu_lang.analysis import analyse
from ipu_lang.source import Source
from tests import annotated


def diagnose(text, path=None, isa="2026.08"):
    return analyse(Source.of(text, path), isa=isa).diagnostics


def check(text, fixed=None, **options):
    found = annotated.check(text, diagnose, fixed=fixed, **options)
    if fixed:
        assert not diagnose(annotated.clean(fixed), **options)
    return found


def test_all_mistakes_at_once():
    check("""
        top: INC lr0, 300;;
                    ^ syntax
                      ^^^ out-of-range
        top: ACC.ADDD; BNE lr0 lr1 tpo;;
        ^^^ duplicate-label
             ^^^^^^^^ unknown-mnemonic
                                   ^^^ undefined-label
    """)


def test_a_failing_tag_hides_only_what_could_follow_from_it():
    check("""
        {% set step = 1 + %}
                          ^^ template
        INC lr0 {{ step }}; INC lr1 {{ step * 2 }};;
        INC lr0 {{ 1 // 0 }};;
                ^^^^^^^^^^^^ template: division
        SET lr1;; INC lr2, 1;;
        ^^^ operand-count
                         ^ syntax
        B defined_by_that_tag;;
    """)


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("ADD lr0, lr1,lr2;;\n       ^ syntax: commas", "ADD lr0 lr1 lr2;;"),
        ("INC\xa0lr0 1;;\n   ^ syntax: no-break space (U+00A0)", "INC lr0 1;;"),
        ("INC lr0 \u201c1\u201d;;\n        ^ syntax: quotation mark", "INC lr0 1;;"),
        ("ADDBI lrd0 \u22121;;\n           ^ syntax: minus sign", "ADDBI lrd0 -1;;"),
        ("NOP;;;\n     ^ syntax: empty instruction", "NOP;;"),
        ("NOP;;;;\n     ^^ syntax: empty bundle", "NOP;;"),
        ("; set up, then go\n^ syntax: comment\nNOP;;", "# set up, then go\nNOP;;"),
        ("NOP;\na: B a;;\n ^ syntax: `;;` is missing", "NOP;;\na: B a;;"),
        ("ACC.ADD\n^^^^^^^ operand-count: `;;` is missing\nACC.SUB", "ACC.ADD;;\nACC.SUB"),
        ("top INC lr0 1;; B top;;\n^^^ unknown-mnemonic: label", "top: INC lr0 1;; B top;;"),
        ("ACC.ADDD;;\n^^^^^^^^ unknown-mnemonic: `ACC.ADD`?", "ACC.ADD;;"),
        ("ACC.FIRST;;\n^^^^^^^^^ unknown-mnemonic: a 2026.03 instruction", "ACC.ADD.FIRST;;"),
        ("ADD lr3 lr3 1;;\n            ^ bad-operand: `INC lr3 1`", "INC lr3 1;;"),
        ("Top: B top;;\n       ^^^ undefined-label: `Top`?", "Top: B Top;;"),
        (
            "ACTIVATE.QUANTIZE sigmod cr15;;\n                  ^^^^^^ bad-operand: `sigmoid`?",
            "ACTIVATE.QUANTIZE sigmoid cr15;;",
        ),
        (
            "{% set p = 'lr1' %}\nINC p 1;;\n    ^ bad-operand: `{{ p }}`",
            "{% set p = 'lr1' %}\nINC {{ p }} 1;;",
        ),
        (
            "{% set p = 'lr1' %}\nSUB {{ p }} {{ p }} 2;;\n                    ^ bad-operand",
            "{% set p = 'lr1' %}\nDEC {{ p }} 2;;",
        ),
        (
            "{% set p = \u2018lr1\u2019 %}\n           ^ template: quotes\nINC {{ p }} 1;;",
            "{% set p = 'lr1' %}\nINC {{ p }} 1;;",
        ),
    ],
)
def test_an_error_has_a_safe_fix(wrong, right):
    [error] = check(wrong + "\n", right + "\n")
    assert not error.fix.guess


@pytest.mark.parametrize(
    "text",
    [
        "INC lr0 1 ; bump the pointer\n            ^^^^ unknown-mnemonic: comment\nBKPT;;",
        "top; INC lr0 1;; B top;;\n^^^ unknown-mnemonic: `:`",
        "INC lr0 1\n^^^ operand-count: `;` or `;;` is missing\nBKPT;;",
        "INC lr01 1;;\n    ^^^^ bad-operand: leading zeros",
        "INC lr0 1, INC lr1 1;;\n         ^ syntax",
        "INC lr0 1\n^^^ operand-count: `;` may be missing\nINCC lr1 1;;",
        "INC lr0\n^^^ operand-count: unfinished before `DEC`\nDEC lr1 1;;",
        "INC lr0 1+2;;\n^^^ operand-count: arithmetic",
        "b: B lr1 b;;\n   ^ operand-count: `B label`",
        "my-label: NOP;;\n        ^ syntax: use `_`",
        "a: b: B b;;\n    ^ syntax: only one label",
        "B end;; end:\n           ^ syntax: ends after this label",
        "B end;; end: ;;\n             ^^ syntax: expected an instruction",
        "NOP;; /* a; b\n      ^ syntax: `#` or `//`\nc */ NOP;;",
        "LDR_MULT_REG r0 [lr1] [cr2];;\n                ^ syntax: brackets",
        "INC lr0 {{ 8 / 2 }};;\n        ^^^^^^^^^^^ bad-operand: `//`",
        "SET lr0 5;;\n        ^ bad-operand: no immediate",
        "SET lr0 lr1;;\n        ^^^ bad-operand: the form of 2026.10",
        "NOP; BKPT;;\n     ^^^^ slot-conflict: no-op",
        "ACTIVATE relu cr15;;\n^^^^^^^^ unknown-mnemonic: `ACTIVATE.QUANTIZE`",
        "B -1;;\n  ^^ undefined-label: put a label",
        "B lr1;;\n  ^^^ undefined-label: a register",
        "{% for i in range(n) %}NOP;;{% endfor %}\n                  ^ template: `n` is undefined",
        "{% if 1 %}NOP;;\n^^^^^^^^^^ template: `{% endif %}`",
        "{% if 1 %}{% endfor %}\n             ^^^^^^ template: the `if` at line 1",
        "NOP;;{% endif %}\n        ^^^^^ template: no open block",
        "{% set a = {{ b }} %}NOP;;\n           ^^ template: leave out",
        "{% set a = 'lr1 %}NOP;;\n           ^ template: quote is never closed",
        "{% if a = 1 %}{% endif %}\n        ^ template: `==`",
        "{% break %}\n   ^^^^^ template: filter the loop",
        "INC lr0 {{ 1\n        ^^^^ template: add `}}`\n;; INC lr0 {{ 2 }};;",
        "INC lr0 {{ 1 << 2 }};;\n              ^ template: bit operators",
        "INC lr0 {{ len([]) }};;\n           ^^^ template: `length`",
        "INC lr0 {{ []|lenght }};;\n        ^^^^^^^^^^^^^^^ template: `length`?",
        "{% if 1 %}{{ 1|lenght }}{% endif %}\n          ^^^^^^^^^^^^^^ template: `length`?",
        "{% set a = {} %}{{ a.b.c }}\n                ^^^^^^^^^^^ template: no key `b`",
        "NOP;; # see {{ a b }}\n                 ^ template: assembly comment",
        "{% extends 'a' %}\n^^^^^^^^^^^^^^^^^ template: `include`",
    ],
)
def test_an_error_suggests_a_remedy(text):
    check(text)


def test_a_missing_bundle_end_is_one_mistake_and_its_place_is_a_guess():
    [error] = check(
        """
        LDR_MULT_REG r0 lr0 cr2; ACC.ADD;
        LDR_MULT_REG r1 lr0 cr2; ACC.ADD;;
        ^^^^^^^^^^^^ slot-conflict: `;;`
        """,
        """
        LDR_MULT_REG r0 lr0 cr2; ACC.ADD;;
        LDR_MULT_REG r1 lr0 cr2; ACC.ADD;;
        """,
    )
    assert error.fix.guess
    assert [place.span.text for place in error.related] == ["LDR_MULT_REG r0 lr0 cr2"]


def test_a_misspelling_between_two_names_is_a_guess():
    [error] = check("mult.evv r0 lr0 lr0 lr0;;\n^^^^^^^^ unknown-mnemonic", isa="2026.03")
    assert not error.fix.guess  # only `mult.ev` is both close and takes these operands
    [error] = check("row_a: NOP;; row_b: B row_c;;\n                      ^^^^^ undefined-label")
    assert error.fix.guess


def test_another_instructions_keyword_is_no_misspelling():
    text = "ACTIVATE.QUANTIZE gelu cr15.L cr14.L cr2 lr1;;\n                  ^^^^ bad-operand"
    [error] = check(text, isa="2026.10")
    assert error.fix is None


def test_a_mistake_in_a_macro_is_reported_once_with_its_calls():
    [error] = check("""
        {% macro bump(r) %}
        INC {{ r }} 256;;
                    ^^^ out-of-range
        {% endmacro %}
        {{ bump("lr0") }}
        {% for i in [1] %}{{ bump("lr" ~ i) }}{% endfor %}
    """)
    assert [(place.message, place.span.line) for place in error.related] == [
        ("in macro `bump`, called", 4),
        ("in macro `bump`, called", 5),
        ("with i = 1, in the loop", 5),
    ]


def test_each_use_of_an_undefined_name_is_a_warning_and_the_cause_of_its_error():
    check(
        """
        {% set row = "lr1" %}
        INC {{ rwo }} 1;; INC lr1{{ rwo }} 1;;
        ^^^ operand-count: `rwo` is undefined
               ^^^ undefined-name: `row`?
                                    ^^^ undefined-name
        INC {{ "lr" ~ n }} 1;;
            ^^^^^^^^^^^^^^ bad-operand: `n` is undefined
                      ^ undefined-name
        """
    )


def test_why_a_name_is_undefined():
    check("""
        {% set p = lr1 %}NOP;; {{ p }}
                   ^^^ undefined-name: `"lr1"`
        {% for i in [1] %}{% set j = i %}{% endfor %} {{ j }}
                                                         ^ undefined-name: inside a loop
        {% macro m(a) %} {{ a }}{% endmacro %}{{ m() }}
                         ^^^^^^^ undefined-name: not provided
    """)


@pytest.mark.parametrize(
    "use",
    ["{{ x }}", "{% if x %}{% endif %}", "{% for i in x %}{% endfor %}", "{{ x == 1 }}",
     "{{ x ~ 1 }}", "{{ x|length }}", "{{ {}.get(x) }}", "{{ {}.x }}", "{{ [][0] }}"],
)  # fmt: skip
def test_strict_revision_refuses_what_others_warn_of(use):
    text = f"at{use}: NOP;;"
    assert [(d.code, d.severity) for d in diagnose(text)] == [("undefined-name", "warning")]
    assert [(d.code, d.severity) for d in diagnose(text, isa="2026.10")] == [("template", "error")]


@pytest.mark.parametrize(
    "test",
    [
        "{% macro m(a) %}{% if a %}x{% endif %}{% endmacro %}{{ m() }}",
        "{% macro m() %}{{ caller() if caller }}{% endmacro %}{{ m() }}",
        "{% for i in [1] %}{{ 'x' if i == loop.previtem }}{% endfor %}",
        "{% if {}.x %}{% endif %}",
    ],
)
def test_only_the_strict_revision_minds_a_test_for_something_optional(test):
    text = f"at{test}: NOP;;"
    assert not diagnose(text)
    assert [d.code for d in diagnose(text, isa="2026.10")] == ["template"]


def test_a_misspelt_member_of_the_loop_is_not_optional():
    [found] = diagnose("{% for i in [1] %}ACC.ADD{{ '.FIRST' if loop.frist }};;{% endfor %}")
    assert found.code == "undefined-name"


def test_asking_whether_a_name_is_defined_is_no_use_of_it():
    check("INC lr0 {{ x | default(1) }};;{% if x is defined %}{{ x }}{% endif %}", isa="2026.10")


def test_a_rename_between_revisions_has_a_fix():
    check("BKPT;;\n^^^^ unknown-mnemonic: use `HALT`\n", "HALT;;\n", isa="2026.10")
    check("BKPT;;\n^^^^ unknown-mnemonic: lower case\n", "bkpt;;\n", isa="2026.03")


def test_control_characters_never_reach_a_message():
    for text in ("INC \x1b[2J 1;;", "{{ {}['\x1b[2J'].x }}", "{% include '\x1b[2J' %}"):
        assert all(d.message.isprintable() for d in diagnose(text))
    assert all(d.message.isprintable() for d in diagnose("\x1brow: B row;;"))


def test_an_undefined_name_loses_nothing_in_a_comment():
    text = "# INC {{ old }} 1;;\nNOP;; // {{ old }}"
    assert not diagnose(text)
    assert [d.code for d in diagnose(text, isa="2026.10")] == ["template"] * 2
    text = "{% macro m() %}INC lr1{{ n }} 1;;{% endmacro %}# {{ m() }}\n{{ m() }}"
    assert [d.code for d in diagnose(text)] == ["undefined-name"]


def test_a_name_that_is_undefined_twice_may_be_no_misspelling():
    found = diagnose("{% set row = 1 %}INC lr1{{ rows }} 1;; INC lr1{{ rows }} 1;;")
    assert [d.fix.guess for d in found] == [True, True]


def test_where_a_bundle_is_split():
    [error] = diagnose("ACC.ADD; ACC.ADD;;")
    assert not error.fix.guess
    check(
        "ACC.ADD; INC lr0 1;\nINC lr1 1; ACC.ADD;;\n           ^^^^^^^ slot-conflict\n",
        "ACC.ADD; INC lr0 1;;\nINC lr1 1; ACC.ADD;;\n",
    )


def test_swapped_operands_are_one_mistake():
    check("""
        SET cr2 lr0;;
            ^^^ bad-operand: may be swapped: `SET lr0 cr2`
        SET cr2 lr16;;
            ^^^ bad-operand
                ^^^^ bad-operand
        ADD lr1 cr2 lr3;;
                ^^^ bad-operand: may be swapped: `ADD lr1 lr3 cr2`
    """)


def test_a_mnemonic_by_its_later_name_or_its_last_part():
    check("""
        HALT;;
        ^^^^ unknown-mnemonic: the file is 2026.08: use `BKPT`
        MAX;;
        ^^^ unknown-mnemonic: write `ACC.MAX` or `AGG.MAX`
    """)


def test_a_label_without_its_colon_before_another_mistake():
    check("""
        top INC lr1;;
        ^^^ unknown-mnemonic: if it is a label, add a `:`
        B top;;
    """)


def test_half_a_mnemonic_is_not_taken_for_a_label():
    check("""
        ACC.MA
        ^^^^^^ unknown-mnemonic: did you mean `ACC.MAX`?
        BKPT;;
    """)


def test_a_vertex_asks_for_a_cr_to_hold_a_number():
    check("""
        {# ipu:vertex
        output y: float32[128]
        #}
        SET lr1 8;;
                ^ bad-operand: `{{ cr(...) }}`
    """)


def test_a_fixed_cr_stands_in_for_its_number():
    check(
        """
        SET lr0 0; BLT lr0 1 +1;;
                ^ bad-operand: `cr0` always holds 0
                           ^ bad-operand
        """,
        fixed="SET lr0 cr0; BLT lr0 cr1 +1;;\n",
    )


def test_nothing_follows_from_the_separator_that_an_open_tag_swallows():
    check("""
        INC lr0 {{ 1 } ;;  # then {{ 2 }}; the rest
                ^^^^^^^^^^^^^^^^^^ template: never closed
        INC lr1 1;;
        INC lr2 300;;
                ^^^ out-of-range
    """)


def test_a_word_that_a_tag_only_sometimes_extends_is_one_place():
    text = "{% for i in [0, 1] %}ACC.ADD{{ '.FIRST' if loop.first }} 1;;{% endfor %}"
    assert [d.code for d in diagnose(text)] == ["operand-count"]
