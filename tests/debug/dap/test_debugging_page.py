"""docs/debugging.md says what the debugger does."""

import contextlib
import re

from ipu_debug.breakpoints.model import CATCHABLE, CAUGHT_BY_DEFAULT
from ipu_debug.dap.launch_schema import launch_schema
from tests.conftest import ROOT
from tests.debug.dap.kernels import write

MANUAL = (ROOT / "docs/debugging.md").read_text(encoding="utf-8")


def test_the_walk_through_goes_as_described(dap, tmp_path):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", MANUAL, re.DOTALL))
    quotes = re.findall(r"(?:   > .*\n)+", MANUAL)
    mismatch, writer = (" ".join(quote.replace(">", "").split()) for quote in quotes)
    write(tmp_path, {"sums.asm": blocks["asm"], "ipu.toml": blocks["toml"]})
    with contextlib.chdir(tmp_path):
        exec(blocks["python"], {})

    dap.catch("mismatch")
    assert dap.launch(program=str(tmp_path / "sums.asm"))["text"] == mismatch
    store = dap.view("Current bundle", "acc_store")
    assert (dap.line(), store["row"], store["r_acc"][:5]) == (15, "64", "[15.0")

    dap.evaluate(":write r_acc[0]", context="repl")
    assert dap.stop()["text"] == writer
    assert dap.where() == [("add_next_row", 6), ("sums.asm", 13)]

    dap.move("stepBack")
    dap.move("stepBack")
    branch = dap.view("Current bundle", "cond")
    assert (dap.line(), dap.number("row")) == (14, 4)
    assert dap.view("Current bundle", "lr")["writes lr2 (added)"] == "4"
    assert "3 (old)" in branch.values() and branch["branch"].startswith("taken")

    write(tmp_path, {"sums.asm": blocks["asm"].replace("1; BLT", "1;; BLT")})
    dap.ask("restart")
    assert dap.stop() == {"event": "exited", "exitCode": 0}


def test_every_attribute_is_listed():
    table = MANUAL.partition("## Launch attributes")[2].partition("\n## ")[0]
    cells = re.findall(r"^\| (`.*?) \|", table, re.MULTILINE)
    assert set(re.findall(r"`(\w+)`", " ".join(cells))) == set(launch_schema()["properties"])


def test_every_exception_filter_is_listed():
    listed = dict(re.findall(r"^\| `(\w+)` \| (on|off) \|", MANUAL, re.MULTILINE))
    assert listed == {name: "on" if name in CAUGHT_BY_DEFAULT else "off" for name in CATCHABLE}
