import pytest

from ipu_lang.isa import REVISIONS
from ipu_lang.isa.descriptions import describe


@pytest.mark.parametrize(
    ("isa", "mnemonic", "words"),
    [
        ("2026.08", "MULT.RC.VV", "`r_cyclic` (**old**) and `r_mask` (**new**)"),
        ("2026.10", "MULT.RC.VV", "`r_mask` (**old**)"),
        ("2026.03", "mult.ee", "`r_cyclic` (**new**)"),
        ("2026.08", "AGG.SUM", "counts lanes. Reads the **old** value"),
        ("2026.10", "AGG.SUM", "counts lanes. Reads the **new** value"),
        ("2026.08", "AGG.SUM", "Writes part of `r_acc`"),
        ("2026.03", "ldr_mult_reg", "counts bytes"),
        ("2026.08", "BZ", "Short for `BEQ reg cr0 label`"),
        ("2026.08", "BZ", "Reads the **old** value"),
        ("2026.08", "NOP", "in the order `cond`, `lr`, `load`"),
    ],
)
def test_a_description_follows_the_behaviour(isa, mnemonic, words):
    assert words in describe(REVISIONS[isa][mnemonic], REVISIONS[isa])
