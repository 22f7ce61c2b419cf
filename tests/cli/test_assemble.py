import pytest

import ipu_lang
from tests.cli.kernels import DOUBLE, LIBRARY, PROJECT, case


@pytest.mark.parametrize("output", ["double.bin", "double.mem"])
def test_machine_code_runs_and_disassembles_to_itself(ipu, folder, output):
    ipu.write(PROJECT)
    assert "9 bundles of revision 2026.08" in ipu(f"assemble double.asm -o {output}").stderr
    ipu(f"run {output} --mode fp32 --cr 2=64 --load x.npy@0 --expect y.npy@0x8000")
    ipu.write({"again.asm": ipu(f"disassemble {output}").stdout})
    ipu("assemble again.asm -o again.bin")
    assert (folder / "again.bin").read_bytes() == ipu_lang.assemble(DOUBLE).binary


def test_includes_and_defines(ipu, folder):
    ipu.write({"src/k.asm": '{% include "step.asm" %}BKPT;;', "lib/step.asm": "INC lr0 {{ n }};;"})
    ipu("assemble src/k.asm -o k.bin -D n=7", status=1)
    ipu("assemble src/k.asm -o k.bin -D n=7 -I lib")
    assert (folder / "k.bin").read_bytes() == ipu_lang.assemble("INC lr0 7;;BKPT;;").binary
    assert ipu("expand src/k.asm -D n=0x10 -I lib").stdout == "INC lr0 16;;BKPT;;\n"


def test_the_hardware_target(ipu, folder):
    ipu.write({"k.asm": "HALT;;", "exact.asm": "ACTIVATE.EXACT relu cr15.L cr0 lr0; HALT;;"})
    ipu("assemble k.asm -o k.bin --target hardware")
    assert len((folder / "k.bin").read_bytes()) == 24
    assert "exact.asm:1:1" in ipu("assemble exact.asm -o k.bin --target hardware", status=1).stderr


def test_expand_follows_the_case(ipu):
    ipu.write(PROJECT | LIBRARY | {"ipu.toml": case() + case("one", more="define = { rows = 1 }")})
    assert ipu("expand double.asm").stdout.count("STR_ACC_REG lr1") == 2
    assert ipu("expand double.asm --case one").stdout.count("STR_ACC_REG lr1") == 1
    assert "lr0 cr2 lr0" in ipu("expand kernels/eltwise/copy/copy.asm").stdout.lower()


def test_expand_minds_errors_of_the_template_only(ipu):
    ipu.write({"odd.asm": "FROB {{ 1 + 1 }};;", "broken.asm": "INC lr0 {{ 1 + }};;"})
    assert ipu("expand odd.asm").stdout == "FROB 2;;\n"
    result = ipu("expand broken.asm", status=1)
    assert (result.stdout, result.stderr[:15]) == ("", "error[template]")
