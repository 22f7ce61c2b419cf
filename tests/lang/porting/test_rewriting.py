"""What the porter writes, for single constructs."""

import pytest

from ipu_lang.analysis import analyse
from ipu_lang.diagnostics import edited, errors
from ipu_lang.isa import REVISIONS
from ipu_lang.isa.port_rules import rules_between
from ipu_lang.porting.api import new_texts, plan_ports
from ipu_lang.porting.layout import relocated
from ipu_lang.porting.quick_fixes import instruction_fixes
from ipu_lang.porting.timing import changed_reads
from ipu_lang.source import Source

OLD, NEW = REVISIONS["2026.08"], REVISIONS["2026.10"]
ACTIVATE, STORE = "ACTIVATE.QUANTIZE identity cr15", "STR_POST_AAQ_REG lr1 cr3"
FUSED = "ACTIVATE.QUANTIZE identity cr15.L cr15.H cr3 lr1"
CASE, WORD = '[[case]]\nprogram = "k.asm"', "0x0148_1080"


def ported(text):
    source = Source(f"{{# ipu: isa=2026.08 #}}\n{text}\nBKPT;;")
    (port,) = plan_ports([source], NEW.name).ports
    new = port.texts[source].partition("\n")[2].removesuffix("\nHALT;;")
    return new, [(error.line - 1, error.problem) for error in errors(port.notes)]


def test_changes_of_timing_come_from_the_tables():
    rules = rules_between(OLD.name, NEW.name)
    changes = {
        old.mnemonic: changed_reads(OLD, old, NEW, NEW[rules.successor(old)])
        for old in OLD.instructions
        if old.behaviour
    }
    assert {name: reads for name, reads in changes.items() if reads} == {
        **{name: {"r_mask": "new"} for name in OLD.mnemonics if name.startswith("MULT")},
        **{name: {"dest_slot": "old"} for name in OLD.mnemonics if name.startswith("AGG")},
        "ACC.RESHAPE": {"source": "old", "dest": "old", "mult_res": "old"},
    }


def test_every_mnemonic_that_is_gone_names_the_successor_of_the_rules():
    rules = rules_between(OLD.name, NEW.name)
    for mnemonic in set(OLD.mnemonics) - set(NEW.mnemonics):
        assert NEW.retired[mnemonic].successor == rules.successor(OLD[mnemonic])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('x: B{{ "LT" }} lr0 cr2 x;;', 'x: B{{ "LT" }}.S lr0 cr2 x;;'),
        ("blt: bge lr0 cr2 blt;; # BKPT", "blt: bge.s lr0 cr2 blt;; # BKPT"),
        ("{% for i in [1, 2] %}{{ i }}: BZ lr0 {{ i }};;{% endfor %}",
         "{% for i in [1, 2] %}at_{{ i }}: BZ lr0 at_{{ i }};;{% endfor %}"),
        (f"x: {ACTIVATE};;\n{STORE}; BZ lr0 x;;", f"x:\n{FUSED}; BZ lr0 x;;"),
        (f"x: {ACTIVATE};;\ny: {STORE};;", f"x: {FUSED};;\ny:"),
        (f"{STORE}; {ACTIVATE};;", f"{FUSED};;"),
        (f"{ACTIVATE};;\n{STORE};;\n{STORE};;", f"{FUSED};;\n{FUSED};;"),
        (f"{ACTIVATE};; # why\nINC lr1 1;;\n{STORE};;", f"# why\nINC lr1 1;;\n{FUSED};;"),
        (f"{ACTIVATE};;\nACC.ADD;;\nINC lr1 1; {STORE};;", f"INC lr1 1;\n{FUSED};;\nACC.ADD;;"),
        (f"{{% for i in [] %}}{ACTIVATE}; {STORE};;{{% endfor %}}",
         f"{{% for i in [] %}}{FUSED};;{{% endfor %}}"),
        ("INC lr1 1; INC lr2 1; INC lr3 1; AGG.SUM lr1 cr15;;",
         "AGG.SUM lr1 cr15.L;;\nINC lr1 1; INC lr2 1; INC lr3 1;;"),
        ("LDR_MULT_MASK_REG lr0 cr2; MULT.RC.VS lr0 0 lr0 cr15;;",
         "LD.MASK lr0 cr2;;\nMULT.RC.VS lr0 0 lr0 cr15.L cr15.H;;"),
        (f"{ACTIVATE};;\nx: ACC.ADD.FIRST;;\nACC.ADD; {STORE};;\n{ACTIVATE}; BZ lr0 x;;",
         f"x: {FUSED};; ACC.ADD.FIRST;;\nACC.ADD;;\nBZ lr0 x;;"),
        ("INC lr2 1; AGG.SUM lr1 cr15;;", "INC lr2 1; AGG.SUM lr1 cr15.L;;"),
    ],
)  # fmt: skip
def test_construct(old, new):
    assert ported(old) == (new, [])


def test_a_copy_takes_a_dead_register_when_all_are_named():
    setting = "".join(f"SET lr{n} cr0;;" for n in range(16))
    text, problems = ported(f"{setting}\nINC lr1 1; AGG.SUM lr1 cr15;;\nINC lr15 1;;")
    assert "SET lr14 lr1; AGG.SUM lr14" in text and not problems


@pytest.mark.parametrize(
    ("text", "line", "problem"),
    [
        (f"NOP;;\n{STORE};;", 2, "no activation comes before"),
        (f"{ACTIVATE};;\nx: ACC.ADD; BZ lr0 x;;\n{STORE};;", 3, "the accumulator changes"),
        ("NOP;;\nBZ lr0 +9;;", 2, "leaves the program"),
        ("LDR_MULT_MASK_REG lr0 cr2; MULT.RC.VS lr0 0 lr0 cr15;;\nBR lr1;;", 1, "no longer reads"),
    ],
)
def test_a_decision_names_its_line(text, line, problem):
    ((found_line, found),) = ported(text)[1]
    assert found_line == line and problem in found


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (f"{CASE}  # it\n", f"{CASE}  # it\ncr = {{ 15 = {WORD} }}\n"),
        ('case = [{ program = "k.asm" }]',
         f'case = [{{ program = "k.asm", cr = {{ 15 = {WORD} }} }}]'),
        (f"{CASE}\ncr = {{}}", f"{CASE}\ncr = {{ 15 = {WORD} }}"),
        (f"{CASE}\n[case.cr]\n", f"{CASE}\n[case.cr]\n15 = {WORD}\n"),
        (f'{CASE}\n  cr."2" = 1', f'{CASE}\n  cr."2" = 1\n  cr.15 = {WORD}'),
        (f"{CASE}\ncr.CR15 = 128\noptions = {{ elu_alpha = 2.0, quantize_output = true }}",
         f"{CASE}\ncr.CR15 = {WORD}\noptions = {{ elu_alpha = 2.0 }}"),
    ],
)  # fmt: skip
def test_a_case_keeps_its_style(tmp_path, old, new):
    (tmp_path / "ipu.toml").write_text(old)
    (tmp_path / "k.asm").write_text("MULT.RC.VS lr0 0 lr0 cr15;; BKPT;;")
    plan = plan_ports([Source.read(tmp_path / "k.asm")], NEW.name)
    assert new_texts(plan.ports)[Source.read(tmp_path / "ipu.toml")] == new


@pytest.mark.parametrize(
    ("old", "fixed"),
    [
        ("mult.rc.vs lr0 0 lr0 cr7;;", ["mult.rc.vs lr0 0 lr0 cr7.L cr15.H;;"]),
        ("STR_ACC_REG lr1 cr3;;", [f"{FUSED};;"]),
        (f"{ACTIVATE}; {STORE};;", [f"{FUSED};;"]),
        (f"{ACTIVATE}; # a\n{STORE};; # b", [f"{FUSED};; # a\n # b"]),
        (f"ACTIVATE.QUANTIZE silu cr15; {STORE};;", ["ACTIVATE.EXACT silu cr15.L cr3 lr1;;"]),
        (f"{ACTIVATE};;\nACC.ADD;;\n{STORE};;", []),
        (f"{ACTIVATE};;\n{STORE}; ACC.ADD;;", []),
        (f"{ACTIVATE}; ACC.ADD;;\n{STORE};;", []),
        ("BKPT;;", []),
    ],
)
def test_quick_fix(old, fixed):
    source = Source(old)
    for error in errors(analyse(source, isa=NEW.name).diagnostics):
        assert [edited(source, fix.edits) for fix in instruction_fixes(error, NEW)] == fixed


def test_tests_of_one_name_are_forced_one_at_a_time():
    branch = '{{% if mode == "{}" %}}ACTIVATE.QUANTIZE {} cr15;{{% endif %}}\n'
    branches = branch.format("a", "identity") + branch.format("b", "relu6")
    text, problems = ported(f'{{% set mode = "a" %}}\n{branches}{STORE}; INC lr2 1;;')
    assert text.count("cr15.L cr15.H cr3 lr1") == 2 and not problems


def test_without_a_case_activations_of_two_shapes_get_a_warning():
    source = Source(f"{ACTIVATE}; {STORE};; ACTIVATE.QUANTIZE identity cr4; {STORE};; BKPT;;")
    (found,) = plan_ports([source], NEW.name).ports[0].notes
    assert found.severity == "warning" and "stored as 0" in found.remedy


def test_an_alias_with_one_role_moves_with_it():
    sets = '{% set N = "cr7" %}{% set DS = "cr7" %}\n'
    text, _ = ported(sets + "SET lr1 {{N}}; SET lr2 cr15;; MULT.RC.VS lr0 0 lr0 {{DS}};;")
    assert text == (
        '{% set N = "cr7" %}{% set DS = "cr14" %}\n'
        "SET lr1 {{N}}; SET lr2 cr15;; MULT.RC.VS lr0 0 lr0 {{DS}}.L {{DS}}.H;;"
    )


def test_a_note_on_a_removed_line_moves_to_a_line_that_changed():
    unchanged = "\nSTR_ACC_REG lr1 cr3;;\n"
    old = Source(f"{ACTIVATE};;\n{STORE};;{unchanged}")
    new = Source(f"{FUSED};;{unchanged}")
    assert relocated(old.line_span(2), new).line == 1


def test_a_note_on_a_fused_store_does_not_move_to_a_branch_with_the_same_alias():
    store, step = "STR_POST_AAQ_REG {{ row }} {{ Y }};;", "INC {{ row }} 1;;"
    old = Source(f"{ACTIVATE};;\n{store}\n{step}\nBLT {{{{ row }}}} {{{{ N }}}} top;;")
    fused = FUSED.replace("cr3 lr1", "{{ Y }} {{ row }}")
    new = Source(f"{fused};;\n{step}\nBLT.S {{{{ row }}}} {{{{ N }}}} top;;")
    assert relocated(old.line_span(2), new).line == 1


def test_a_note_on_a_function_is_at_the_activation():
    source = Source(f"# ipu: isa=2026.08\nACTIVATE.QUANTIZE relu cr15;;\n{STORE};;\nBKPT;;")
    (port,) = plan_ports([source], NEW.name).ports
    assert [note.line for note in port.notes if "NaN" in note.problem] == [2]


def test_a_broken_configuration_is_not_blamed_on_the_program(tmp_path):
    (tmp_path / "ipu.toml").write_text("[case.first]\n")
    (tmp_path / "k.asm").write_text("BKPT;;")
    (found,) = plan_ports([Source.read(tmp_path / "k.asm")], NEW.name).refused.values()
    assert [note.code for note in found] == ["config"]


def test_a_switch_that_no_case_defines_can_still_be_defined():
    source = Source("{% if debug is defined %}BREAK;;{% endif %}\nINC lr1 1;; BKPT;;")
    (port,) = plan_ports([source], NEW.name).ports
    for define, bundles in (({}, 2), ({"debug": 1}, 3)):
        assert len(analyse(Source(port.texts[source]), define=define).program().words) == bundles


def test_an_optional_define_of_unknown_type_gets_a_note():
    source = Source("{% if n is defined %}INC lr1 {{ n + 1 }};;{% endif %}\nINC lr1 1;; BKPT;;")
    (port,) = plan_ports([source], NEW.name).ports
    assert [note.problem for note in port.notes] == [
        "no case defines `n`, so its type is not known"
    ]
