"""No error of Jinja's or Python's reaches an author in their terms."""

import re

import pytest

import ipu_lang

LIBRARY = """\
{% set width = 4 %}
{% macro step(reg) %}INC {{ reg }} 1;;{% endmacro %}
{% macro _own() %}{% endmacro %}
{% if false %}{% set rare = 1 %}{% endif %}
"""
HEAD = '{% import "lib.inc" as lib %}{% macro m(a, b=1) %}{{ a }}{% endmacro %}'
INTERNALS = re.compile(
    r"jinja2|ipu_lang|Template[A-Z]|Traced|Lenient|Undefined|NoneType|LoopContext|Markup"
    r"|`\w+` object|__\w+__|\bdo_|\btest_|_range|\(s\)|on line \d|0x[0-9a-f]{6}|``"
)


@pytest.fixture(scope="module")
def message(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    (folder / "lib.inc").write_text(LIBRARY)

    def first(text):
        found = ipu_lang.check(f"{HEAD}{text}\nBKPT;;", path=folder / "k.asm", isa="2026.08")
        return " | ".join(d.message for d in found if d.code in ("template", "undefined-name"))

    return first


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            '{% from "lib.inc" import stpe %}{{ stpe(1) }}',
            "lib.inc has no macro or variable `stpe`",
        ),
        ("{{ lib.stpe(1) }}", "`stpe`; did you mean `step`?"),
        ("{{ lib.widht }}", "did you mean `width`?"),
        ("{{ lib._own() }}", "private to lib.inc"),
        ("{{ lib.rare }}", "lib.inc sets `rare` only inside"),
        ("{{ lib() }}", "an imported file cannot be called"),
        ("{% include nope %}", "`nope` is undefined"),
        ("{% include 3 %}", "expected the name of a file, found an integer"),
        ('{% include ["a", "b"] %}', "cannot find any of a, b"),
        ("{{ m(1, 2, 3) }}", "`m(a, b)` takes 2 arguments, not 3"),
        ("{{ lib.step(rge=2) }}", "no keyword argument `rge`; did you mean `reg`?"),
        ("{{ m(1, a=2) }}", "`a` is given twice"),
        ("{{ m(a=1, a=2) }}", "`a` is given twice"),
        ("{{ m(**1) }}", "expected a dictionary after `**`"),
        ("{% call m(1) %}{% endcall %}", "takes no `{% call %}` block"),
        ("{% macro n() %}{{ caller() }}{% endmacro %}{{ n() }}", "in a `{% call %}` block"),
        ("{% macro n(a, a) %}{% endmacro %}", "`a` is a parameter twice"),
        ("{{ m(1) - 1 }}", "`-` cannot combine text and an integer"),
        ("{{ (1 if false) + 1 }}", "this `if` is false, and has no `else`"),
        ("{{ [1][3] + 1 }}", "index 3 is out of range for a list of length 1"),
        ('{{ {"rows": 1}.row + 1 }}', "no key `row`; did you mean `rows`?"),
        ('{{ "{a}".format() }}', "there is no key `a`"),
        ("{{ 2.0 ** 9999 }}", "this number is too large"),
        ("{{ [1] | join(x=1) }}", "`join` has no parameter `x`"),
        ('{{ [1] | map("abs") | length }}', "put `| list` before it"),
        ("{{ nope | round }}", "`nope` is undefined"),
        ("{% for i in [1] %}{{ loop.idnex }}{% endfor %}", "did you mean `index`?"),
        ("{% for a, b in [[1]] %}{% endfor %}", "expected 2 values"),
        ("{% set x = 1 %}{% set x.a = 1 %}", "only a `namespace()`"),
        ("{% set x += 1 %}", "write it out"),
        ("{% if 1 %}{% else %}{% else %}{% endif %}", "follows the `else`"),
    ],
)
def test_the_message_is_in_the_authors_terms(message, text, expected):
    assert expected in message(text)


@pytest.mark.parametrize(
    "value",
    [
        *("lib", "m", "m(1)", "none", "range", "loop", "self", "namespace()", "cycler(1)"),
        *("[1][2]", "(1 if false)", "{}.keys()", "([1] | map('abs'))", "('a' | safe)"),
    ],
)
def test_no_misuse_of_a_value_names_an_internal(message, value):
    uses = ("$ - 1", "-$", "$ < 1", "$.x.y", "$[9][9]", "$(1, 2, 3, x=4)", "range($)", "$ | round")
    for use in (*uses, "'%d' % $", "'{:d}'.format($)", "$ | dictsort"):
        found = message(f"{{% for i in [1] %}}{{{{ {use.replace('$', value)} }}}}{{% endfor %}}")
        assert found and not INTERNALS.search(found), use


def test_calls_that_jinja_accepts_are_not_refused(message):
    macros = """
        {% macro rest() %}{{ varargs | length }}{{ kwargs | length }}{% endmacro %}
        {% macro optional(caller=none) %}{% endmacro %}
    """
    calls = "{{ rest(1, x=2) }}{% call optional() %}{% endcall %}{{ m(b=1, a=2) }}"
    assert message(f"{macros}{{% for i in [1] %}}{{% set j = i %}}{calls}{{% endfor %}}") == ""
