import pytest

import ipu_lang


def errors_of(source, isa):
    with pytest.raises(ipu_lang.AssemblyError) as refusal:
        ipu_lang.assemble(source, isa)
    errors = (d for d in refusal.value.diagnostics if d.severity == "error")
    return [
        (d.code, source.split("\n")[d.line - 1][d.column - 1 : d.end_column - 1]) for d in errors
    ]


@pytest.mark.parametrize(
    ("isa", "source", "kind", "token"),
    [
        ("2026.03", "inner loop: acc;;", "syntax", ":"),
        ("2026.03", "set lr1 5: acc;;", "syntax", ":"),
        ("2026.03", "set lr1 1_;;", "bad-operand", "1_"),
        ("2026.03", "set lr1 \u0663;;", "syntax", "\u0663"),
        ("2026.08", "INC lr1\f1;;", "syntax", "\f"),
        ("2026.08", "ACC.RESHAPE lrd0 lrd0 lr007;;", "bad-operand", "lr007"),
        ("2026.10", "ACC.RESHAPE lrd0 lrd0 lr16;;", "bad-operand", "lr16"),
        ("2026.10", "1: B 1F;; 1: HALT;;", "undefined-label", "1F"),
    ],
)
def test_invalid_source_is_refused_at_its_token(isa, source, kind, token):
    assert errors_of(source, isa) == [(kind, token)]


@pytest.mark.parametrize(
    ("isa", "source", "plain"),
    [
        ("2026.08", "+1: B +1;; BKPT;;", "B end;; end: BKPT;;"),
        ("2026.08", "INC lr0-0; DEC lr1+0B_11;;", "INC lr0 0; DEC lr1 3;;"),
        ("2026.08", "1f: B 1f;; 1: B 1;;", "B +0;; B +0;;"),
        ("2026.10", "0: NOP;; 00: B 0b;; B 000f;; 0: HALT;;", "NOP;; B +0;; B +1;; HALT;;"),
    ],
)
def test_an_alternative_spelling_gives_the_same_program(isa, source, plain):
    assert ipu_lang.assemble(source, isa) == ipu_lang.assemble(plain, isa)


@pytest.mark.parametrize(
    ("isa", "halt"), [("2026.03", "bkpt"), ("2026.08", "BKPT"), ("2026.10", "HALT")]
)
def test_a_1025th_bundle_is_refused(isa, halt):
    assert errors_of(f"{halt};;\n" * 1024 + "b +0;;", isa) == [("out-of-range", "b")]


def test_the_hardware_target_has_no_break():
    with pytest.raises(ipu_lang.AssemblyError) as refusal:
        ipu_lang.assemble("BREAK; HALT;;", "2026.10", target="hardware")
    assert [d.code for d in refusal.value.diagnostics] == ["slot-conflict"]
