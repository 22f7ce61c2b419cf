"""The files of `save` and `snapshot` are stored formats."""

import io
import json
import random
from pathlib import Path

import pytest

from ipu_emu.debug_cli import DebugCLI, state_to_json_dict
from ipu_emu.ipu_state import IpuState
from ipu_lang.isa import REVISIONS

VERSION_1 = Path(__file__).with_name("snapshot_1.json")
"""Never write it again: every later release must read it."""


def reply(state, line):
    DebugCLI(state, out := io.StringIO()).onecmd(line)
    return out.getvalue().strip()


def scrambled(isa, seed):
    rng, state = random.Random(seed), IpuState(isa=isa)
    for name in set(state.regfile.register_names) - {"cr"}:
        state.regfile.raw(name)[:] = random.Random(f"{seed}{name}").randbytes(
            len(state.regfile.raw(name))
        )
    state.regfile.set_cr(7, rng.getrandbits(32))
    state.program_counter = rng.randrange(1024)
    for address in (rng.randrange(1 << 20), len(state.xmem) - 5000):
        state.xmem.write_address(address, rng.randbytes(5000))
    if "xmem_meta" in state.machine.revision.places:
        state.set_row_meta(rng.randrange(9999), rng.getrandbits(16))
    return state


@pytest.mark.parametrize("isa", REVISIONS)
def test_a_snapshot_comes_back_whole(folder, isa):
    first, second = scrambled(isa, 1), scrambled(isa, 2)
    reply(first, "snapshot first.json")
    assert "Restored first.json." in reply(second, "restore first.json")
    reply(second, "snapshot second.json")
    assert (folder / "first.json").read_bytes() == (folder / "second.json").read_bytes()
    assert second.to_dict() == first.to_dict()
    assert second.xmem[: 1 << 21] == first.xmem[: 1 << 21]
    assert second.xmem[-5000:] == first.xmem[-5000:]


def test_the_reference_s_form_comes_back_and_leaves_xmem_alone():
    first, second = scrambled("2026.03", 1), scrambled("2026.03", 2)
    xmem = second.xmem[:]
    reply(first, "save")
    reply(second, "restore ipu_debug_dump.json")
    assert (state_to_json_dict(second), second.xmem[:]) == (state_to_json_dict(first), xmem)


def test_version_1_is_read(debug):
    session = debug("copy.asm", f"restore {VERSION_1}", "row", "r_acc[1]", "y[1, 2]", "pc")
    assert session.replies[1:4] == ["row = 1", "r_acc[1] = 130.0", "y[1, 2] = 132.0"]
    assert session.last.endswith("PC = 3")


def test_quotes_around_a_file_name_are_not_part_of_it(debug, folder):
    session = debug("count.asm", 'save "my state.json"', "restore 'my state.json'")
    assert (folder / "my state.json").exists()
    assert session.last.startswith("Restored")


def test_a_restore_is_an_edit_that_can_be_undone(debug):
    commands = ["snapshot start.json", "goto 9", "restore start.json", "y[1, 2]", "back", "y[1, 2]"]
    session = debug("copy.asm", *commands, "step", "y[1, 2]")
    assert session.replies[3::2] == ["y[1, 2] = 0.0", "y[1, 2] = 132.0", "y[1, 2] = 0.0"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ({"version": 2}, "it has version `2`, and this ipu-tools reads version 1"),
        ({"isa": "2026.03"}, "its isa is `2026.03`"),
        ({"mode": "int8"}, "its mode is `int8`"),
        ({"pc": "3"}, "no valid `pc`"),
        ({"lr": [0] * 15}, "`lr` must be [16] integers from 0 to 4294967295"),
        ({"r": [[256] * 128] * 2}, "`r` must be [2, 128] integers from 0 to 255"),
        ({"r": [[0], [0, 1]]}, "`r` must be"),
        ({"r_acc": None}, "`r_acc` must be"),
        ({"memories": []}, "`memories.xmem` is missing or damaged"),
        ({"memories": {"xmem": {"0x0": "!"}}}, "`memories.xmem` is missing or damaged"),
        ({"memories": {"xmem": {"0x1": "AAAA"}}}, "whole pages"),
        ("", "it is not JSON (Expecting value"),
        ("[1]", "not a saved state"),
        ("[" * 99999, "nested too deeply"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_damaged_file_is_refused_and_changes_nothing(folder, damage, cause):
    saved = json.loads(VERSION_1.read_text())
    (folder / "a.json").write_text(
        damage if isinstance(damage, str) else json.dumps(saved | damage)
    )
    state = IpuState(isa="2026.08", wide_vector_debug=True)
    before = state_to_json_dict(state)
    text = reply(state, "restore a.json")
    assert text.startswith("Cannot restore `a.json`: ")
    assert cause in text
    assert state_to_json_dict(state) == before
