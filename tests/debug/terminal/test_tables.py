"""Tables in expressions, in the history and in saved states."""

import json

import pytest

pytestmark = pytest.mark.slow

SCRIPT = """\
import sys, numpy as np, ipu_emu, ipu_lang
program = ipu_lang.assemble("INC lr0 1;; LD.MULT r0 lr0 cr2;; HALT;;", "2026.10")
tables = {7: (100, 2)} if sys.argv[1:] else None
x = np.arange(256, dtype=np.float32)
ipu_emu.run(program, "fp32", {2: 7}, xmem={100 * 512: x}, tables=tables)
"""


@pytest.fixture(autouse=True)
def script(folder):
    (folder / "run.py").write_text(SCRIPT)


def test_tables_are_shown_and_can_be_indexed(debug):
    commands = ("info tables", "step", "p table(cr2, lr0)[1]", "p table(7, 2)", "p table(3)")
    shown, _, element, outside, unbound = debug("run.py bound", *commands).replies
    assert "table 7" in shown
    assert shown.endswith("(rows 100 to 101)")
    assert element.endswith("= 129.0")
    assert "Row 2 is outside table 7, which has 2" in outside
    assert "Table 3 is not bound" in unbound


@pytest.mark.parametrize("command", ["save", "snapshot"])
def test_a_saved_state_keeps_its_tables_and_history_undoes_a_restore(debug, folder, command):
    debug("run.py bound", f"{command} bound.json")
    assert json.loads((folder / "bound.json").read_text())["tables"] == {"7": [100, 2]}
    commands = ("step", "restore bound.json", "info tables", "back", "info tables")
    _, _, restored, _, undone = debug("run.py", *commands).replies
    assert "rows 100 to 101" in restored
    assert "There is no group `tables`" in undone


def test_a_state_without_tables_unbinds_them(debug):
    debug("run.py", "snapshot flat.json")
    commands = ("step", "restore flat.json", "info tables", "back", "info tables")
    _, _, restored, _, undone = debug("run.py bound", *commands).replies
    assert "There is no group `tables`" in restored
    assert "rows 100 to 101" in undone


@pytest.mark.parametrize(
    ("tables", "cause"), [([1], "`tables` must map"), ({"7": [0, 0]}, "at least one row")]
)
def test_damaged_tables_are_refused(debug, folder, tables, cause):
    debug("run.py bound", "save a.json")
    saved = json.loads((folder / "a.json").read_text())
    (folder / "a.json").write_text(json.dumps(saved | {"tables": tables}))
    refused, shown = debug("run.py bound", "restore a.json", "info tables").replies
    assert cause in refused
    assert "rows 100 to 101" in shown
