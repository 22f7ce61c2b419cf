"""The commands and the output of the reference's prompt."""

import cmd
import io
import json

import pytest

import ipu_emu
import ipu_lang
from ipu_emu.debug_cli import (
    DebugAction,
    DebugCLI,
    debug_prompt,
    disassemble_current,
    print_all_registers,
    save_state_json,
    state_to_json_dict,
)
from ipu_emu.ipu_state import IpuState

OLD, NEW = "2026.03", "2026.08"


def reply(state, line):
    out = io.StringIO()
    assert not DebugCLI(state, out, io.StringIO()).onecmd(line)
    return out.getvalue().removesuffix("\n")


def visit(state, typed, level=0):
    out = io.StringIO()
    return debug_prompt(state, 0, level, out, io.StringIO(typed)), out.getvalue()


def loaded(source, **settings):
    state = IpuState(**settings)
    state.load(ipu_lang.assemble(source))
    return state


@pytest.fixture(params=[None, OLD, NEW, "2026.10"])
def state(request):
    state = IpuState(isa=request.param)
    state.program_counter = 3
    state.regfile.set_lr(1, 1280)
    state.regfile.set_r_acc_word(1, 42)
    state.regfile.set_r_acc_word(2, -1)
    return state


@pytest.mark.parametrize(
    ("typed", "action", "pc"),
    [
        *((word, DebugAction.CONTINUE, 3) for word in ("continue", "c", "CONTINUE", "s\n\nc")),
        ("step", DebugAction.STEP, 3),
        *((word, DebugAction.QUIT, 1024) for word in ("quit", "q", "", "pc\n")),
    ],
)
def test_a_command_returns_its_debug_action(state, typed, action, pc):
    assert (visit(state, typed)[0], state.program_counter) == (action, pc)


def test_the_banner_at_each_level(folder):
    state = loaded("incr lr1 1;; break;;")
    plain, with_bundle, with_file = (visit(state, "c", level)[1] for level in range(3))
    rule, pc = "=" * 40, "=== Program Counter ===\n  PC = 0"
    banner = f"\n{rule}\nIPU Debug - Break at PC=0\n{rule}\n{pc}\n{reply(state, 'lr')}\n"
    assert plain.startswith(banner)
    assert plain.endswith("\ndebug >>> ")
    assert "PC 0:" not in plain
    assert with_bundle.startswith(f"{banner}PC 0: incr lr1 1;;\n")
    assert "Registers saved to ipu_debug_pc0.json" in with_file
    assert json.loads((folder / "ipu_debug_pc0.json").read_text()) == state_to_json_dict(state)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("pc", "=== Program Counter ===\n  PC = 3"),
        ("get pc", "pc = 3"),
        ("get lr1", "lr1 lr1 = 1280 (0x00000500)"),
        ("get lr", "lr lr0 = 0 (0x00000000)"),
        ("get r1 2 3", "r1 bytes[2..4]: 00 00 00"),
        ("get r", "r bytes[0..15]: " + " ".join(["00"] * 16)),
        ("get r_acc 0x1fe 0b111", "r_acc bytes[510..511]: 00 00"),
        ("GETW acc 1 2", "acc words[1..2]: 0000002a ffffffff"),
        ("getw r_acc", "r_acc words[0..3]: 00000000 0000002a ffffffff 00000000"),
        (
            "acc",
            f"=== r_acc (512 bytes) ===\n  r_acc: {'00 ' * 4}2a 00 00 00 {'ff ' * 4}{'00 ' * 4}...",
        ),
        ("set lr0 100", "Set lr0 = 100"),
        ("set cr3 0o17", "Set cr3 = 15"),
        ("set pc 0x10", "Set pc = 16"),
        ("disasm", "PC 3: <nop>"),
        ("save", "Registers saved to ipu_debug_dump.json"),
        ("save My State.json", "Registers saved to My State.json"),
    ],
)
def test_replies_match_the_reference(state, line, expected):
    assert reply(state, line) == expected


def test_scalars_are_listed_unsigned(state):
    reply(state, "set lr15 -1")
    lines = reply(state, "lr").splitlines()
    assert (len(lines), lines[0]) == (17, "=== LR Registers ===")
    assert lines[2] == "  lr 1 =       1280 (0x00000500)"
    assert lines[16] == "  lr15 = 4294967295 (0xffffffff)"


@pytest.mark.parametrize(
    ("isa", "words", "heading"),
    [
        (OLD, "r r0 r1", "r (128 bytes)"),
        (OLD, "r_cyclic rcyclic", "r_cyclic (512 bytes)"),
        (OLD, "r_mask rmask", "r_mask (128 bytes)"),
        (OLD, "aaq", "AAQ Registers"),
        (OLD, "cr", "CR Registers"),
        (OLD, "aaq_result", "aaq_result (128 bytes)"),
        (OLD, "mult_res", "mult_res (512 bytes)"),
        (NEW, "mem_bypass", "mem_bypass (128 bytes)"),
        (NEW, "post_aaq_reg aaq_result", "post_aaq_reg (512 bytes)"),
        (NEW, "r_wide_debug r0_wide_debug r1_wide_debug", "r_wide_debug (512 bytes)"),
        (NEW, "r_cyclic_wide_debug rcyclic_wide_debug", "r_cyclic_wide_debug (2048 bytes)"),
    ],
)
def test_each_register_is_a_command_and_a_part_of_regs(isa, words, heading):
    state = IpuState(isa=isa)
    [text] = {reply(state, word) for word in words.split()}
    assert text.startswith(f"=== {heading} ===\n")
    assert text in reply(state, "regs")


def test_regs_is_also_a_function(state):
    out = io.StringIO()
    assert print_all_registers(state, out) == print_all_registers(state) == reply(state, "regs")
    assert out.getvalue() == print_all_registers(state) + "\n"


def test_a_wide_mode_shows_the_registers_that_it_uses():
    state = IpuState(isa=NEW, wide_vector_debug=True)
    state.regfile.set_r_wide_debug(1, b"\7" * 512)
    assert reply(state, "get r1 500 2") == "r1 bytes[500..501]: 07 07"
    assert reply(state, "getw r1_wide_debug 0 1").endswith("07070707")
    assert reply(state, "r0").endswith(f"  r1: {'07 ' * 16}...")


@pytest.mark.parametrize(
    "line",
    [
        *("frobnicate", "s", "help me", "pc 3", "continue now", "lr1 +", "\x1b[2J", "EOF"),
        *("get", "get nothing", "get LR1", "get lr16", "get r2", "get r0 x", "get r0 9999"),
        *("get r0 -1", "get r0 0 0", "get r0 1 2 3", "getw", "getw lr1", "getw pc", "getw acc 128"),
        *("set", "set lr1", "set lr1 one", "set lr1 1.5", "set r0 1", "set acc 1", "set lr99 1"),
        *("set pc -1", "set cycle 1", "save absent/file.json", "save .", "save a\0b"),
        "save count.asm",
    ],
)
def test_a_mistake_is_one_line_and_changes_nothing(state, line):
    before = state_to_json_dict(state)
    text = reply(state, line)
    assert text
    assert text.isprintable()
    assert state_to_json_dict(state) == before


def test_a_fixed_cr_is_not_claimed_to_be_set():
    assert reply(IpuState(isa=NEW), "set cr1 5") == "cr1 is fixed at 1 in 2026.08"
    old = IpuState(isa=OLD)
    assert reply(old, "set cr1 5") == "Set cr1 = 5"
    reply(old, "set aaq2 0x1_0000_0009")
    assert (old.regfile.get_cr(1), old.regfile.get_aaq(2)) == (5, 9)


def test_an_edit_before_the_program_is_kept():
    reply(state := IpuState(), "set cr15 128")
    state.load(ipu_lang.assemble("acc;;"))
    assert (state.isa, state.regfile.get_cr(15)) == (OLD, 128)


def test_an_empty_line_repeats_and_help_describes(state):
    text = visit(state, "\nget pc\n\n?\nhelp getw\n? acc\nc")[1]
    assert text.count("pc = 3") == 2
    for word in ("continue", "step", "quit", "regs", "get", "getw", "set", "disasm", "save"):
        assert f"\n  {word}" in text
    assert "getw REGISTER [OFFSET] [COUNT]\n  Show 32-bit words" in text
    assert "Show the register r_acc" in text


def test_disassembly_after_a_halt():
    state = loaded("bkpt;;")
    ipu_emu.run_until_complete(state)
    assert disassemble_current(state) == "PC out of bounds"
    assert "Break at PC=1024" in visit(state, "c", level=1)[1]


def test_save_writes_the_format_of_the_reference(folder):
    def sizes(isa):
        saved = state_to_json_dict(IpuState(isa=isa))
        assert saved.pop("pc") == 0
        return {k: [*map(len, v)] if isinstance(v[0], list) else len(v) for k, v in saved.items()}

    both = {"r": [128, 128], "r_cyclic": 512, "r_mask": 128, "r_acc": 512}
    rest = {"lr": 16, "cr": 16, "mult_res": 512, "mem_bypass": 128}
    wide = {"r_wide_debug": [512, 512], "r_cyclic_wide_debug": 2048, "post_aaq_reg": 512}
    assert [*sizes(OLD).items()] == [*{**both, "aaq": 4, "aaq_result": 128, **rest}.items()]
    assert sizes(NEW) == {**both, **rest, **wide}
    save_state_json(IpuState(), "state.json")
    text = (folder / "state.json").read_text()
    assert text.startswith('{\n  "pc": 0,\n')
    assert text.endswith("}\n")


def test_debug_cli_is_a_cmd_that_a_subclass_can_extend(state):
    class Mine(DebugCLI):
        def do_twice(self, text):
            print(2 * int(text), file=self.stdout)

    cli = Mine(state, out := io.StringIO(), io.StringIO("twice 21\nstep\n"))
    assert isinstance(cli, cmd.Cmd)
    assert cli.run() is DebugAction.STEP
    assert "debug >>> 42\n" in out.getvalue()
    assert cli.onecmd("q")
    assert state.program_counter == 1024


def test_the_package_exports_the_debug_cli():
    assert (ipu_emu.debug_prompt, ipu_emu.DebugCLI) == (debug_prompt, DebugCLI)
