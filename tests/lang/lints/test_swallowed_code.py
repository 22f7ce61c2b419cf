import pytest

CODES = {"swallowed-code"}


def test_a_stripping_tag_pulls_the_next_line_into_a_comment(check):
    check(
        """
        INC lr0 1;; # note
        {#- x -#}
        INC lr1 1;;
        ^^^^^^^^^ swallowed-code
        BKPT;;
        """,
        fixed="INC lr0 1;; # note\n{# x -#}\nINC lr1 1;;\nBKPT;;\n",
    )


def test_through_a_second_comment_and_with_aliases(check):
    check("""
        INC lr0 1;; // note
        {%- set row = "lr1" -%}
        # another note
        {%- set column = "lr2" -%}
        top: INC {{ row }} 1;;
        ^^^^^^^^^^^^^^^^^^^^ swallowed-code
        BKPT;;
    """)


def test_the_next_pass_of_a_loop(check):
    check("""
        {% for i in range(2) -%}
        INC lr1 1;; # step
        ^^^^^^^^^ swallowed-code
        {%- endfor %}
        BKPT;;
    """)


def test_what_follows_a_macro_that_ends_in_a_comment(check):
    check("""
        {% macro step() %}INC lr1 1; # next row{% endmacro %}
        {{ step() }} ;;
                     ^^ swallowed-code
        BKPT;;
    """)


def test_a_macro_called_on_the_joined_line(check):
    check("""
        {% macro step() -%}
        INC lr1 1;;
        ^^^^^^^^^ swallowed-code
        {% endmacro %}
        # next row
        {{- step() }}
        BKPT;;
    """)


@pytest.mark.parametrize(
    "text",
    [
        "# note\n{#- x #}\nINC lr1 1;;",
        "# note\n{%- set a = 1 -%}\n# INC lr1 1;;",
        '{% set a = "lr1" %}# INC {{ a }} 1;; then {{ a }}; B {{ a }}',
        "{% macro step() %}INC lr1 1;;{% endmacro %}# {{ step() }}",
        '{{ "#" if true }} BREAK;;',
        "{% if true %}#{% endif %} BREAK;;",
        "# {% for i in range(2) %}INC lr{{ i }} 1;; {% endfor %}",
        "# first {# and\n #} set the pointer to the first row",
        "# the registers:\n{%- for name in ['x', 'y'] %} {{ name }};{% endfor %}",
    ],
)
def test_comments_that_lose_nothing(check, text):
    check(f"{text}\nBKPT;;")
