"""`ipu check` on programs with several cases."""

import json

KERNEL = {
    "copy/copy.asm": """\
{% if twice %}
    INCR LR1 1;;
{% endif %}
    LD.MULT R0 LR0 {{ cr.src }};;
    MULT.VE LR0 CR1 0 LR0 CR15.L CR15.H; ACC.ADD.FIRST;
    ACTIVATE.EXACT identity CR15.L {{ cr.dst }} LR0; HALT;;
""",
    "copy/kernel.toml": """\
kernel = { op = "copy", formats = ["fp32"] }
params.twice = { type = "bool", default = false }
inputs.src.shape = [1, 128]
outputs.dst.shape = [1, 128]
abi = { src = "CR2", dst = "CR3" }
cases.doubled.twice = true
""",
}


def project(program, **cases):
    entries = (
        f'[[case]]\nname = "{name}"\nprogram = "k.asm"\ndefine = {{ n = {n} }}\n'
        for name, n in cases.items()
    )
    return {"k.asm": program, "ipu.toml": 'isa = "2026.08"\n' + "".join(entries)}


def problems(ipu, options=""):
    found = json.loads(ipu(f"check --json {options}", None).stdout)
    return [(d["code"], d["line"], d["cases"]) for d in found]


def test_an_error_in_a_later_case_of_a_library_kernel_is_found(ipu):
    ipu.write(KERNEL)
    assert "(in case `doubled`)" in ipu("check", 1).stdout
    assert problems(ipu) == [("unknown-mnemonic", 2, ["doubled"])]
    ipu("check --strict --case default")
    ipu("check --case doubled", 1)
    assert "did you mean `doubled`?" in ipu("check --case dobled", 2).stderr


def test_cases_are_named_only_if_some_are_spared(ipu):
    ipu.write(project("INC lr1 {{ n }};;\nFOO;;\nBKPT;;\n", a=1, b=999, c=999, d=2))
    assert problems(ipu) == [("out-of-range", 1, ["b", "c"]), ("unknown-mnemonic", 2, None)]
    assert problems(ipu, "-D n=1") == [("unknown-mnemonic", 2, None)]


def test_a_bad_parameter_of_a_later_case_is_found(ipu):
    ipu.write(KERNEL | {"copy/kernel.toml": KERNEL["copy/kernel.toml"].replace("= true", "= 3")})
    assert problems(ipu) == [("template", 6, ["doubled"])]


def test_a_variant_of_a_misspelt_kernel_gets_a_warning(ipu):
    variants = "".join(f'[[kernel]]\nname = "v"\ntemplate = "{t}"\n' for t in ("Copy", "elsewhere"))
    ipu.write(KERNEL | {"registry.toml": variants})
    [found] = (d for d in json.loads(ipu("check --json", 1).stdout) if d["code"] == "config")
    assert (found["severity"], found["line"]) == ("warning", 3)
    assert found["file"].endswith("registry.toml") and "did you mean `copy`?" in found["message"]


def test_a_broken_file_is_reported_rather_than_a_missing_case(ipu):
    ipu.write({"k.asm": "BKPT;;", "ipu.toml": "[[case"})
    assert "not valid TOML" in ipu("check k.asm --case a", 1).stdout


def test_code_that_another_case_runs_is_not_dead(ipu):
    program = "{% if n %}BKPT;;{% endif %}\nINC lr1 1;;\nBKPT;;\n"
    for cases in ({"a": 0, "b": 1}, {"b": 1, "a": 0}):
        ipu.write(project(program, **cases))
        assert problems(ipu) == problems(ipu, "--case b") == []
    ipu.write(project("BKPT;;\n{% if n %}INC lr1 1; BKPT;;{% endif %}\n", a=0, b=1))
    assert problems(ipu) == [("unreachable-code", 2, ["b"])]


def test_a_fix_is_applied_in_text_that_only_a_later_case_renders(ipu, folder):
    ipu.write(project("{% if n %}\nINC lr1, 1;;\n{% endif %}\nBKPT;;\n", a=0, b=1))
    ipu("check --fix")
    assert "INC lr1 1;;" in (folder / "k.asm").read_text()


def test_a_fix_for_one_case_never_edits_text_that_is_right_in_another(ipu, folder):
    program = (
        "{% if n %}again1:{% else %}again2:{% endif %}\nINC lr1 1; BLT lr1 cr2 again1;;\nBKPT;;\n"
    )
    for cases in ({"a": 0, "b": 1}, {"b": 1, "a": 0}):
        ipu.write(project(program, **cases))
        for options in ("--fix", "--unsafe-fixes", "--unsafe-fixes --case a"):
            ipu(f"check {options}", 1)
            assert (folder / "k.asm").read_text() == program


def test_a_file_that_only_a_later_case_includes_is_checked_as_part_of_it(ipu):
    program = '{% set p = "lr1" %}{% if n %}{% include "step.asm" %}{% endif %}\nBKPT;;\n'
    ipu.write(project(program, a=0, b=1) | {"step.asm": "INC {{ p }} 1;;\n"})
    assert problems(ipu) == []
    ipu.write({"step.asm": "INC {{ p }} 999;;\n"})
    assert problems(ipu, "step.asm") == [("out-of-range", 1, ["b"])]
