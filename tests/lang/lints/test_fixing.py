import pytest

from ipu_lang.analysis import analyse
from ipu_lang.diagnostics import Diagnostic, Fix
from ipu_lang.lints import diagnose
from ipu_lang.lints.apply_fixes import fixed
from ipu_lang.source import Source
from tests.annotated import clean


def test_fixes_are_repeated_until_none_is_left():
    text = """
        {% set count = "lr1" %}
        top: ADD {{ count }}, {{ count }}, 1;
        INCC lr2 1;;
        BLT {{ cont }} cr2 tpo;;
    """
    result = fixed(Source(clean(text)), lambda source: diagnose(analyse(source)), unsafe=True)
    assert result.remaining == []
    assert result.source.text == clean("""
        {% set count = "lr1" %}
        top: INC {{ count }} 1;
        INC lr2 1;;
        BLT {{ count }} cr2 top;;
        BKPT;;
    """)


@pytest.mark.parametrize(
    ("text", "code"),
    [("INC lr0 1;; # note\n{#- x -#}\nINC lr1 1;;", "swallowed-code"), ("NOP;;", "missing-halt")],
)
def test_a_program_that_works_is_not_changed_unasked(text, code):
    source = Source(text)
    result = fixed(source, lambda source: diagnose(analyse(source)))
    assert result.source == source
    assert {d.code for d in result.remaining if d.fix} == {code}


def test_a_fix_that_does_not_help_is_not_kept():
    def complain(source):
        return [
            Diagnostic("syntax", "wrong", source.span(0), fix=Fix.replacing(source.span(0), "x"))
        ]

    result = fixed(Source("BKPT;;"), complain)
    assert (result.source.text, result.mended) == ("BKPT;;", ())
