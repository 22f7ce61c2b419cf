"""Kernels in the styles that authors write are clean, and the classic slips in them are found."""

from pathlib import Path

import pytest

import ipu_lang

KERNELS = Path(__file__).parent / "kernels"


@pytest.mark.parametrize("path", sorted(KERNELS.glob("*.asm")), ids=lambda path: path.stem)
def test_a_working_kernel_is_clean(path):
    assert ipu_lang.check(path.read_text()) == []


@pytest.mark.parametrize(
    ("name", "right", "wrong", "code", "line"),
    [
        ("matmul_08", "{{ zero }};;\n\n", "{{ zero }};\n\n", "slot-conflict", 18),
        (
            "matmul_08",
            "; LDR_CYCLIC_MULT_REG {{ x_row }} cr0 {{ zero }};;",
            ";;",
            "unloaded-input",
            19,
        ),
        ("matmul_08", "ACC.ADD.FIRST", "ACC.ADD", "unseeded-accumulator", 20),
        ("matmul_08", "INC {{ y_row }} 1; ", "", "endless-loop", 26),
        ("convolution_08", "; LDR_MULT_MASK_REG lr0 cr3", "", "mask-not-loaded", 13),
        ("convolution_08", "{{ quarter }} cr12 9", "{{ quarter }} cr1 9", "certain-fault", 7),
        ("pooling_08", "STR_ACC_REG lr0 cr5; ", "", "unused-result", 17),
        ("dense_03", "reset_acc; ", "", "unseeded-accumulator", 6),
        ("dense_03", "set lr4 -128", "set lr4 -256", "certain-fault", 5),
        ("centre_03", "aaq; ", "", "missing-stage", 9),
        ("matmul_10", "    LD.MULT.CYCLIC lr1 cr2 lr0;;\n", "", "unloaded-input", 8),
        ("norm_10", "B 1b", "B +1;; 2: B 2b", "endless-loop", 10),
    ],
)
def test_a_slip_is_found_at_its_line(name, right, wrong, code, line):
    text = (KERNELS / f"{name}.asm").read_text()
    assert right in text
    found = ipu_lang.check(text.replace(right, wrong))
    assert (code, line) in [(d.code, d.line) for d in found]
