import pytest

from ipu_lang.editor.completion import complete
from ipu_lang.editor.signature_help import signature
from tests.lang.editor.editing import KERNEL_TOML, VERTEX, at_cursor, write_files

ALIASES = '{% set BASE = "cr2" %}{% set p = "lr1" %}{% set n = 300 %}{% set k = 3 %}\n'
MACRO = "{% macro step(reg, by=1) %}INC {{ reg }} {{ by }};;{% endmacro %}\n"


def offered(text, path=None):
    return {item.label: item for item in at_cursor(complete, text, path).items}


@pytest.mark.parametrize(
    ("text", "present", "absent"),
    [
        ("$0", "INC ACC.ADD BKPT", "lr0 HALT"),
        ("# ipu: isa=2026.10\nL$0", "LD.MULT HALT", "BKPT"),
        ("ACC.ADD; $0", "INC MULT.VE", "ACC.MAX AGG.SUM"),
        ("ACC.ADD;\n  A$0", "ADD", "ACC.MAX"),
        ("ACC.ADD;; $0", "ACC.MAX", ""),
        ("ACC.A$0;;", "ACC.ADD", ""),
        ("$0; ACC.ADD;;", "INC", "ACC.MAX"),
        ("$0\nACC.ADD;;", "ACC.MAX", ""),
        ("I$0;\nACC.ADD;;", "INC", "ACC.MAX"),
        ("INC lr0 1; INC lr1 1; $0", "INC", ""),
        ("INC lr0 1; INC lr1 1; INC lr2 1; $0", "BKPT", "INC SET"),
        ("NOP; $0", "INC", "BKPT"),
        ("# ipu: isa=2026.10\nLD.MASK lr0 cr2; $0", "ACTIVATE.QUANTIZE", "LD.LUT"),
        ("{% if a %}ACC.ADD;{% else %}$0{% endif %}", "ACC.MAX", ""),
        ("INC lr0 1\n$0", "BKPT", "lr0"),
        (MACRO + "$0", "step", "reg"),
        ("INC $0", "lr0 lr15", "cr0 INC"),
        ("SET lr0 c$0;;", "cr0", "lr0"),
        ("SET lr0\n  $0", "cr0", "INC"),
        ("ACTIVATE.QUANTIZE $0", "relu", "lr0"),
        ("ACC.STRIDE 16 $0", "on_inv", "reserved3"),
        (ALIASES + "INC $0", "p", "BASE n"),
        (ALIASES + "INC {{ p }} $0", "k", "n p"),
        ("INC $0\n" + ALIASES, "lr1", "p"),
        ("{% macro m(reg) %}INC $0{% endmacro %}" + ALIASES, "reg p", "BASE m"),
        ("a: BKPT;; B $0\nb: BKPT;;", "a b", "lr0"),
        ("{% for i in [0] %}a{{ i }}: BKPT;;{% endfor %} B $0", "a0", ""),
        ("# ipu: isa=2026.10\n1: HALT;; B $0;; 2: HALT;;", "1b 2f", "1 1f 2b"),
        (ALIASES + MACRO + "{{ $0", "p step range", "reg INC"),
        (ALIASES + "{% for i in $0 %}", "n range", "i"),
        (ALIASES + "{% for i in r$0", "range", ""),
        ("{% set d = {'a': {'b': 1}, 'c': {'e': 2}} | $0 %}", "length", "INC"),
        ("# ipu: isa=2026.10\n" + ALIASES + "AGG.SUM lr0 $0", "BASE.L BASE.H cr2.L", "BASE p.L"),
        ("# ipu: isa=2026.10\n" + ALIASES + "SET lr0 $0", "p BASE BASE.H", "p.L"),
        ("# ipu: isa=2026.10\n" + ALIASES + "AGG.SUM lr0 {{ BASE }}.$0", ".L .H", "cr2.L"),
        ("{% for i in [1] %}{{ $0 }}{% endfor %}", "i loop", ""),
        ("{% for i in [1] %}{% endfor %}{{ $0 }}", "range", "i loop"),
        ("{% for i in [1] %}{{ loop.$0 }}", "index0", "i"),
        ("{% set r = {'a': 'lr1'} %}INC $0", "r.a", "r"),
        ("{% for i in [1] %}{% if i %}{% e$0 %}", "endif else set", "endfor i"),
        ("{{ 1 | $0 }}", "default", "range"),
        ('{% set p = "$0" %}INC lr0 1;;', "lr1 cr2", "lr0 cr0"),
        ("{# ipu:params\nrows: int\n#}{{ $0 }}", "rows", ""),
        (VERTEX + "{{ $0", "x y gain cr tile_index", ""),
        (VERTEX + "{{ x.$0", "base lines shape", "gain"),
        (VERTEX + "SET lr0 $0", "x.base y.base", "x gain"),
        ("# ipu: isa=20$0", "2026.03 2026.10", "INC"),
        ("BKPT;; # ipu: ignore[$0]", "lr-conflict", "INC"),
    ],
)
def test_only_what_fits_is_offered(text, present, absent):
    labels = offered(text)
    assert [name for name in present.split() if name not in labels] == []
    assert [name for name in absent.split() if name in labels] == []


@pytest.mark.parametrize(
    "text", ["# I$0", "{# $0 #}", "INC lr0 1 $0", "WHAT $0", "{% set $0", "{{ 'a$0' }}", "{{ no.$0"]
)
def test_nothing_is_offered(text):
    assert offered(text) == {}


def test_aliases_come_first():
    assert list(offered(ALIASES + "ADD lr0 lr0 $0"))[:3] == ["BASE", "p", "lr0"]
    assert next(iter(offered(ALIASES + "INC {{ $0 }}"))) == "p"


def test_what_is_inserted():
    found = at_cursor(complete, "BKPT;; MULT.R$0")
    assert found.replaced.text == "MULT.R"
    assert offered("$0")["INC"].snippet == "INC ${1:dest} ${2:imm}"
    assert offered("DE$0 lr0 1;;")["INC"].snippet == ""
    assert offered(ALIASES + "INC $0")["p"].text == "{{ p }}"
    assert offered(MACRO + "$0")["step"].snippet == r"{{ step(${1:reg}, ${2:by}) \}\}"
    assert offered(MACRO + "{{ $0 }}")["step"].snippet == "step(${1:reg}, ${2:by})"


def test_files_to_include_and_what_they_export(tmp_path):
    write_files(tmp_path, {"k.asm": "", "lib/ops.j2": ALIASES + MACRO, "x.npy": ""})
    path = tmp_path / "k.asm"
    found = at_cursor(complete, '{% include "lib/o$0" %}', path)
    assert (found.replaced.text, [item.label for item in found.items]) == ("lib/o", ["lib/ops.j2"])
    assert [*offered('{% from "lib/ops.j2" import p, $0', path)] == ["BASE", "p", "n", "k", "step"]
    assert not offered('{% from "../none.j2" import $0 %}', path)


def test_a_library_kernels_banks(tmp_path):
    write_files(tmp_path, {"scale/kernel.toml": KERNEL_TOML})
    path = tmp_path / "scale/scale.asm"
    bank = offered("SET lr0 {{ cr.$0 }};;", path)
    assert {name: item.detail for name, item in bank.items()} == {"x": "CR2", "y": "CR3"}
    assert list(offered("INC {{ lr.$0", path)) == ["rows"]
    assert list(offered("LD.MASK lr0 $0", path))[:3] == ["cr.x", "cr.y", "cr0"]


@pytest.mark.parametrize(
    ("text", "label", "active"),
    [
        ("INC $0", "INC dest imm", "dest"),
        ("ADD lr0 l$0r1 lr2;;", "ADD dest src_a src_b", "src_a"),
        (ALIASES + "BKPT; INC {{ p }} {{ $0", "INC dest imm", "imm"),
        (MACRO + "{{ step($0", "step(reg, by=1)", "reg"),
        (MACRO + "{{ step(['a,', 1][0], range(2, $0) }}", "step(reg, by=1)", "by=1"),
        (MACRO + "{{ step(by=1, reg=$0) }}", "step(reg, by=1)", "reg"),
        (
            "{% macro m(m, a = [1,\n 2], b='),') %}{% endmacro %}{{ m(1, 2, $0",
            "m(m, a=[1, 2], b='),')",
            "b='),'",
        ),
    ],
)
def test_signature_help_marks_the_active_operand(text, label, active):
    found = at_cursor(signature, text)
    start, end, _ = found.parameters[found.active]
    assert (found.label, found.label[start:end]) == (label, active)


@pytest.mark.parametrize("text", ["IN$0C", "INC lr0 1; $0", "INC lr0 1 $0", "INC # $0", "{{ f($0"])
def test_no_signature_help_outside_operands(text):
    assert at_cursor(signature, text) is None
