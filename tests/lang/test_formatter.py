import random
import re

import pytest
from jinja2 import Environment

import ipu_lang
from ipu_lang.analysis import analyse
from ipu_lang.formatter import FormatError, format_source
from ipu_lang.isa import REVISIONS
from ipu_lang.source import Source
from ipu_lang.templates.parsing import parse_template
from tests.annotated import clean
from tests.lang.programs import SOURCES, random_program, with_aliases


def formatted(text, isa=None):
    return format_source(analyse(Source.of(text), isa=isa))


def tags_of(source):
    return parse_template(Environment(), source).tags


def check(before, after=None):
    before, after = (clean(t) if t.endswith("    ") else t for t in (before, after or before))
    assert formatted(before) == after
    assert formatted(after) == after


def test_spacing_labels_and_case():
    check(
        "\n\n  top :inc\tlr0   1 ;Acc.Add ;; # a   note  \n\n\n\n\tb  top; ;;\nnop:BKPT",
        "top:\n    INC lr0 1; ACC.ADD;;  # a   note\n\n\n    B top; ;;\nnop:\n    BKPT\n",
    )


def test_columns_that_the_author_lined_up_stay():
    check("""
        {% set p = "lr0" %}         {# the pointer #}
        {% set total = "lr1" %}     {# so far,
                                       in rows #}
        start:
            SET                 {{ p }} cr2;;       # first
            LDR_MULT_REG        r0 {{ p }} cr3;     # second, which
                                                    # goes on

            # Then the rest.
            INC                 {{ total }} 1;;
            BKPT;;
    """)


def test_columns_after_a_separator_stay():
    check("""
        top:
            MULT.RC.VV LR0 R0 0 LR0 CR15.L CR15.H;  ACC.ADD.FIRST;;
            MULT.RC.VV LR0 R1 0 LR0 CR15.L CR15.H;  ACC.ADD;;
            INC LR1 1;;
            MULT.RC.VS LR0 0 LR0 CR15.L CR15.H;     ACC.SUB;;
            MULT.RC.VV LR0 R1 0 LR0 CR15.L CR15.H;  ACC.MAX;;
            HALT;;
    """)


def test_a_column_survives_when_the_text_before_it_moves():
    check(
        "top: INC lr0 1 ;        ACC.ADD;;\n     SET lr1 cr0; NOP;  ACC.SUB;;\n",
        "top:\n    INC lr0 1;         ACC.ADD;;\n    SET lr1 cr0; NOP;  ACC.SUB;;\n",
    )


def test_comments_move_together_when_code_reaches_them():
    check(
        "INC lr0 1;;  # one\nBKPT;;       # two\n             # more\n",
        "    INC lr0 1;;  # one\n    BKPT;;       # two\n                 # more\n",
    )


def test_blocks_are_indented_and_tags_are_untouched():
    check(
        """
        {% macro m(n) -%}
        top{{n}}: NOP;;
        {%- for i in range( n ) %}
        {% if i %}
        INC lr{{i}} 1 ;;
          {% else %}
        {% if n %}nop ;;{% endif %}
        {% endif %}
        {% endfor %}
        {% endmacro %}
        {{ m(2) }}
        MULT.RC.VS lr0 0
        lr0 cr15;;
        """,
        """
        {% macro m(n) -%}
        top{{n}}:
            NOP;;
            {%- for i in range( n ) %}
                {% if i %}
                    INC lr{{i}} 1;;
                {% else %}
                    {% if n %}nop ;;{% endif %}
                {% endif %}
            {% endfor %}
        {% endmacro %}
            {{ m(2) }}
            MULT.RC.VS lr0 0
                lr0 cr15;;
        """,
    )


def test_gaps_that_matter_beside_a_tag_stay():
    check("""
        {% macro m() %}ACC.ADD;{% endmacro %}
        {% set text %}  1
         {% endset %}
        start:
            {{ m() }} ;;
            INC lr0 {{ text | length }};{{ ";" }}
            INC lr1
            {#- glued -#}
                0 1;;
    """)


def test_lower_case_stays_where_it_may_be_needed():
    assert formatted("bkpt;;") == "    bkpt;;\n"
    assert formatted("bkpt;;", "2026.08") == "    BKPT;;\n"


def test_a_library_of_macros_is_formatted():
    check("{% macro m() %}\nNOP ;;\n{% endmacro %}", "{% macro m() %}\n    NOP;;\n{% endmacro %}\n")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("INC lr0, 1;;", "does not assemble: line 1"),
        ("{% if %}", "does not assemble"),
        ("end:", "does not assemble"),
        pytest.param("{% set a = 1 %}NOP;; #" + "{{ a }}" * 31_000, "limit", id="many-tags"),
        ("{% macro m() %}\nx\n{% endmacro %}INC lr0 {{ m() | length }};;", "binary would change"),
    ],
)
def test_refusal(text, reason):
    with pytest.raises(FormatError, match=reason):
        formatted(text)


def disordered(rng, text):
    """The same program with its white space, and some comments, chosen at random."""
    gaps = [" ", " ", " ", "  ", "\t", "      ", "\n", "\n\n  ", "  # a; b\n", "   {# c #}\n"]
    parts = re.split(r"(\{[{%#].*?[}%#]\})", text)
    for index in range(0, len(parts), 2):
        spaced = re.sub(";;|[;:]", lambda m: rng.choice(["", " "]) + m[0], parts[index])
        parts[index] = re.sub(r"\s+", lambda _: rng.choice(gaps), spaced)
    return "".join(parts)


def test_formatting_keeps_the_binary_and_is_idempotent():
    rng = random.Random(0)
    messy = [
        (isa, disordered(rng, with_aliases(random_program(rng, isa, 4))))
        for isa in [*REVISIONS] * 6
    ]
    for isa, text in (*messy, *rng.sample(SOURCES, 120)):
        once = formatted(text, isa)
        assert ipu_lang.assemble(once, isa) == ipu_lang.assemble(text, isa)
        assert formatted(once, isa) == once, text
        before, after = Source.of(text), Source(once)
        assert [tag.text for tag in tags_of(after)] == [tag.text for tag in tags_of(before)]
        assert "".join(once.split()).lower() == "".join(text.split()).lower()
