"""Which lints are reported beside errors, and how an author switches them off."""

import pytest

import ipu_lang
from ipu_lang.diagnostics import edited
from ipu_lang.lints import TOPICS
from ipu_lang.lints.ignores import ignoring_fix
from tests.annotated import check
from tests.conformance.cases import REVISIONS, cases


def test_nothing_follows_from_a_broken_instruction():
    check("""
        LDR_MULT_REG r0 lr0;;
        ^^^^^^^^^^^^ operand-count
        top: MULT.VE lr0 cr1 0 lr0 cr15; ACC.ADD.FRIST;;
                                         ^^^^^^^^^^^^^ unknown-mnemonic
        BLT lr1 cr2 top;;
    """)


def test_lints_of_one_bundle_are_reported_beside_errors_elsewhere():
    check("""
        INC lr0 300;;
                ^^^ out-of-range
        INC lr1 1; DEC lr1 1; LDR_MULT_REG r0 lr0 cr1;;
                   ^^^^^^^^^ lr-conflict
                              ^^^^^^^^^^^^^^^^^^^^^^^ fixed-base
    """)


def test_commas_hide_no_lint():
    check("""
        INC lr0, 1;;
               ^ syntax
        ACC.ADD.FIRST; STR_ACC_REG lr0 cr2; BKPT;;
        ^^^^^^^^^^^^^ missing-stage
    """)


def test_an_ignore_covers_its_own_line_or_the_next_with_code():
    check("""
        LDR_MULT_REG r0 lr0 cr1;; # ipu: ignore[fixed-base]
        LDR_MULT_REG r0 lr0 cr1;; # ipu: ignore[lr-conflict]
        ^^^^^^^^^^^^^^^^^^^^^^^ fixed-base
        // ipu: ignore[lr-conflict, fixed-base]

        {# row 1 holds the weights #}
        LDR_MULT_REG r0 lr0 cr1; INC lr1 1; INC lr1 1;;
        LDR_MULT_REG r0 lr0 cr1;;
        ^^^^^^^^^^^^^^^^^^^^^^^ fixed-base
        BKPT;; {{ nothing }} {# ipu: ignore[undefined-name] #}
    """)


def test_an_ignore_at_a_call_covers_only_that_expansion():
    source = """
        {% macro load() %}LDR_MULT_REG r0 lr0 cr1;;{% endmacro %}
        {{ load() }} # ipu: ignore[fixed-base]
        BKPT;;
    """
    assert ipu_lang.check(source) == []
    [found] = ipu_lang.check(source.replace("BKPT", "{{ load() }} BKPT"))
    assert [place.span.line for place in found.related] == [4]


def test_an_assembler_error_cannot_be_ignored():
    check("""
        INC lr0 300; BKPT;; # ipu: ignore[out-of-range]
                ^^^ out-of-range
                                          ^^^^^^^^^^^^ unknown-rule
    """)


def test_a_project_ignores_rules_and_hears_of_unknown_ones(tmp_path):
    (tmp_path / "ipu.toml").write_text('[lint]\nignore = ["missing-halt", "fixed-bass"]\n')
    [found] = ipu_lang.check("INC lr0 1;;", path=tmp_path / "k.asm")
    assert (found.code, found.span.text, found.line) == ("unknown-rule", "fixed-bass", 2)
    assert found.fix.edits[0].text == "fixed-base"


@pytest.mark.parametrize(
    "rest",
    ["\n", " # weights\n", " # ipu: ignore[lr-conflict]\n", "\n{#- x -#}\n", " {% set a = 1 -%}\n"],
)
def test_the_ignoring_fix_changes_nothing_else(rest):
    source = f"LDR_MULT_REG r0 lr0 cr1;;{rest}BKPT;;"
    found = next(d for d in ipu_lang.check(source) if d.code == "fixed-base")
    text = edited(found.span.source, ignoring_fix(found).edits)
    assert ipu_lang.check(text) == []
    assert ipu_lang.assemble(text).binary == ipu_lang.assemble(source).binary


@pytest.mark.parametrize("isa", REVISIONS)
def test_every_diagnostic_of_the_conformance_sources_has_a_page(isa):
    for case in cases(isa, "assemble")[::3] + cases(isa, "execute")[::10]:
        assert {d.code for d in ipu_lang.check(case["source"], isa)} <= set(TOPICS)


def test_nothing_follows_from_text_that_jinja_lost():
    check("""
        top: INC lr1{{ unit }} 1;;
                       ^^^^ undefined-name
        BLT lr11 cr2 top;; BKPT;;
    """)
    check("""
        INC lr0 1;; # the row
        {#- done -#}
        BKPT;;
        ^^^^ swallowed-code
    """)
    check("""
        {% if verbose %}BREAK;;{% endif %} {# ipu: ignore[undefined-name] #}
        INC lr0 1;;
        ^^^^^^^^^ missing-halt
    """)


def test_an_ignore_reaches_past_a_label_on_a_line_of_its_own():
    check("""
        # ipu: ignore[fixed-base]
        top:  # as the formatter writes it
            LDR_MULT_REG r0 lr0 cr1; BKPT;;
    """)
