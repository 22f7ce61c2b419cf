"""`ipu debug`, command by command."""

import random
import re
import subprocess
import sys

import pytest
from click.testing import CliRunner

import ipu_lang
from ipu_cli import main
from ipu_debug.terminal.registry import COMMANDS


def cycles(transcript):
    """Of each stop."""
    stops = re.findall(r"\(cycle (\d+),|ended after (\d+)", "\n".join(transcript.replies))
    return [int(at or end) for at, end in stops]


def test_it_starts_before_the_first_bundle_and_quits_at_the_end_of_input(debug):
    session = debug("count.asm")
    assert session.opening == "At count.asm:8 (cycle 0, bundle 0)\n ->   8      INC {{ i }} 1;;"
    assert (session.closing, session.errors) == ("", "")


def test_a_step_says_what_changed(debug):
    assert debug("count.asm", "step").last.splitlines() == [
        "Changed: lr1 (i) = 1",
        "At count.asm:4 in twice (cycle 1, bundle 1)",
        " ->   4      INC {{ reg }} {{ by }};;",
    ]


def test_every_line_of_a_bundle_is_shown(debug):
    assert debug("copy.asm", "step").last.splitlines() == [
        "Changed: r_cyclic",
        "At copy.asm:5 (cycle 1, bundle 1)",
        " ->   5      MULT.RC.VE lr0 cr1 0 lr0 cr15;",
        " ->   6      ACC.ADD;;",
    ]


def test_a_macro_within_a_bundle_is_shown_as_its_call(debug, folder):
    source = "{% macro up(r) %}INC {{ r }} 1{% endmacro %}\nINC lr1 1;\n{{ up('lr2') }};;\nBKPT"
    (folder / "inline.asm").write_text(source)
    assert debug("inline.asm").opening.endswith(" ->   2  INC lr1 1;\n ->   3  {{ up('lr2') }};;")


@pytest.mark.parametrize(
    ("commands", "stops"),
    [
        ("step; ; step 3; back; back 2; back 99", [1, 2, 5, 4, 2, 0]),
        ("next; n; n; n; step; step; finish; finish", [1, 3, 4, 5, 5, 6, 7, 13]),
        ("until 10; until twice; until *4", [3, 5, 12]),
        ("goto 9; goto cycle - 7; goto 1000; restart", [9, 2, 13, 0]),
        ("break 5; c; c; c; c; rc; rc", [2, 6, 10, 13, 10, 6]),
        ("b count.asm:9 if i == 2; c; c", [5, 13]),
        ("b loop hits 2; c", [8]),
        ("step; b; c; delete; c", [1, 5, 13]),
        ("b 10 hits >= 2 if total > 10; c; step 99", [11, 13]),
        ("b 10; step 99", [3]),
        ("watch total if total > 10; c; c; delete 1; c", [6, 7, 13]),
        ("c; writer i; writer total", [13, 8, 6]),
        ("step; set i 3; c; restart; c", [1, 5, 0, 13]),
    ],
)
def test_moves(debug, commands, stops):
    assert cycles(debug("count.asm", *commands.split(";"))) == stops


def test_breakpoints_are_numbered_listed_and_marked(debug):
    commands = ["b twice", "b 6 hits % 2", "watch i", "log *0 i is {i}", "display total", "b twice"]
    session = debug("count.asm", *commands, "delete 2 9", "delete 3", "breakpoints", "list 4")
    assert session.replies[5] == session.replies[0]
    assert session.replies[-2].splitlines() == [
        "Breakpoint 1 at count.asm:4 (bundle 1)",
        "Breakpoint 2 at count.asm:8 (bundle 0), hits % 2",
        "Logpoint 4 at count.asm:8 (bundle 0), i is {i}",
        "Display 5 of total",
    ]
    assert [line[:7] for line in session.last.splitlines()[3:8:4]] == ["B     4", "B->   8"]


def test_logpoints_and_displays(debug):
    session = debug("count.asm", "log 10 {i}: {total}", "display total * 2", "c")
    assert session.last.startswith("1: 10\n2: 20\n3: 30\n")
    assert session.last.endswith("2: total * 2 = 60")


def test_events_can_be_passed_over(debug):
    assert cycles(debug("breaks.asm", "c", "catch break off", "c")) == [2, 14]
    assert "break     on" in debug("breaks.asm", "catch").last


def test_frames(debug):
    session = debug("count.asm", "step", "where", "by", "frame 1", "by", "list")
    stack = session.replies[1].splitlines()
    assert stack[:2] == ["> 0  twice at count.asm:4 with reg = lr2, by = 5", "  1  count.asm:9"]
    assert session.replies[2] == "by = 5"
    assert session.replies[4].startswith("Unknown command `by`")
    assert " ->   9      {{ twice(total, 5) }}" in session.last


def test_list_goes_on_to_the_end(debug, folder):
    (folder / "long.asm").write_text("INC lr1 1;;\n" * 29 + "BKPT;;\n")
    replies = debug("long.asm", "list 14", "", "", "list 99").replies
    numbers = [[int(line[3:7]) for line in reply.splitlines()] for reply in replies[:2]]
    assert numbers == [[*range(9, 20)], [*range(20, 31)]]
    assert replies[2] == "That was the end of long.asm."
    assert replies[3].endswith("30  BKPT;;")


def test_list_shows_a_line_that_has_no_code(debug, folder):
    (folder / "long.asm").write_text("# comment\n" * 20 + "BKPT;;\n" + "# comment\n" * 20)
    replies = debug("long.asm", "list 1", "list long.asm:35").replies
    assert [int(reply[3:7]) for reply in replies] == [1, 30]


def test_the_stack_follows_an_edit_of_pc(debug):
    session = debug("count.asm", "step", "frame 1", "set pc 3", "where")
    assert session.last.startswith("> 0  count.asm:10\n")


def test_memory_takes_an_element_as_a_place_and_a_scalar_register_as_an_address(debug):
    commands = ["mem xmem[6] 2", "mem x[1, 0]", "mem row(1, 1) 4", "mem cr3 + 4 4", "mem cr3 4"]
    assert debug("copy.asm", *commands).replies == [
        "  0x00000006  80 3f",
        "  0x00000200  00 00 00 43",
        "  0x00000200  00 00 00 43",
        "  0x00000014  00 00 a0 40",
        "  0x00000010  00 00 80 40",
    ]


def test_a_logpoint_in_a_file_whose_name_has_a_space(debug, folder):
    (folder / "my kernel.asm").write_text("INC lr1 7;;\nBKPT;;\n")
    assert debug("'my kernel.asm'", "log my kernel.asm:2\tgot {lr1}", "c").last.startswith("got 7")


def test_names_of_the_template_that_hide_others(debug, folder):
    (folder / "copy.asm").write_text(
        '{% set acc, x, by = "lr1", 4, 9 %}\n'
        "{% macro add(by) %}INC {{ acc }} {{ by or x }};;{% endmacro %}\n"
        "{{ add(none) }}\nBKPT;;\n"
    )
    replies = debug("copy.asm --isa 2026.08", "set acc 5", "lr1", "p by", "x[0]").replies
    assert replies[1:3] == ["lr1 = 5", "`by` has no value here"]
    assert replies[3].endswith('the array is `data["x"]`')


def test_the_bundle_of_an_optimized_program_reads_halves_of_registers(debug, folder):
    (folder / "halves.asm").write_text(
        "# ipu: isa=2026.10\nMULT.VE lr0 cr1 0 lr0 cr15.L cr15.H; ACC.ADD.FIRST;;\nHALT;;\n"
    )
    assert "ds: cr15.L" in debug("halves.asm -O --mode fp32", "bundle").last


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("u32(x[:, 0])", "Only consecutive elements can be read as uint32"),
        ("f32(r_acc[::-1])", "Only consecutive elements can be read as float32"),
        ("u8(x[1:])", "uint8[1024] at 0x200"),
        ("r_acc[::2**70]", "float32[1]\n  [0]  0.0"),
        ("[2**70] << 2**40", "An element of a list may have at most 64 bits"),
        ("r_acc[r_acc > 0]", "The index `r_acc > 0` is not an integer or a slice"),
        ("data['z']", "there is no entry `z`; there are x, y"),
        ("row(1, 2, 3)", "`row` takes 1 or 2 arguments"),
        ("b 4 if anny(r_acc)", "There is no function `anny`"),
        ("b 4 hits x", "`x` is not a valid hit count"),
        ("set r_acc[128:] = 1", "The slice is empty, so there is nothing to set"),
        ("set acc 1", "set lanes, as in `r_acc[0]`"),
        ("help LR", "Show the register lr."),
    ],
)
def test_unusual_expressions(debug, line, message):
    assert message in debug("copy.asm", line).last


def test_values(debug):
    commands = ["goto 2", "p cr15", "r_acc[1:3]", "x", "max(x) + row", "row(16)", "mem x[1] 4"]
    assert debug("copy.asm", *commands).replies[1:] == [
        "cr15 = 128 (valid elements 128, partition 0, pad zero)",
        "r_acc[1:3]: float32[2]\n  [0]  1.0  2.0",
        "x: float32[3, 128] at 0x0\n" + "\n".join(f"  [{row}]  {preview(row)}" for row in range(3)),
        "max(x) + row = 383.0",
        "row(16): float32[128] at 0x2000\n"
        + "\n".join([f"    [0]{'  0.0' * 16}", "      *", f"  [112]{'  0.0' * 16}"]),
        "  0x00000200  00 00 00 43",
    ]


def preview(number):
    return f"[{', '.join(str(128.0 * number + lane) for lane in range(8))}, ...]"


def test_the_bundle_and_the_state(debug):
    session = debug("copy.asm", "goto 7", "bundle", "info", "info lr")
    _, bundle, info, lrs = (re.sub(" +", " ", reply) for reply in session.replies)
    assert bundle.startswith("acc_store: STR_ACC_REG lr1 cr3\n")
    assert "writes row(17) [128.0, 130.0," in bundle
    assert "LR registers\n lr1 (row) 1\nCR registers" in info
    assert "mode fp32" in info
    assert len(lrs.splitlines()) == 17


def test_lanes_and_memory_can_be_set(debug):
    commands = [
        "set x[0, 1] = 2.5",
        "set f32(8) 7",
        "set r_acc[0:2] [10, 20]",
        "goto 3",
        "y[0, :3]",
    ]
    assert debug("copy.asm", *commands).last.endswith("[0]  10.0  22.5   7.0")


def test_a_wrong_result_leads_to_its_store_and_fails(debug):
    session = debug("copy.asm", "c", "mismatch", "c", status=1)
    assert "y: 255 of 384 elements differ" in session.replies[0]
    assert "got 130.0, expected 129.0. This bundle stored it.\nAt copy.asm:7" in session.replies[1]
    assert session.closing.endswith("result       failed")


def test_a_fault_stays_open(debug):
    session = debug("faulty.asm", "c", "", "back", "c", "c", status=1)
    assert re.search(r"Fault xmem-range: .*\(faulty.asm:3, ", session.replies[0])
    assert session.replies[1] == ""
    assert session.last.endswith("failed: xmem-range fault")
    assert cycles(debug("faulty.asm", "c", "set lr1 0", "c")) == [1, 3]


def test_the_cycle_limit(debug):
    session = debug("endless.asm --max-cycles 300000", "c", "back", "lr1", "c", status=1)
    assert "Exceeded 300000 cycles" in session.replies[0]
    assert session.replies[2] == "lr1 = 150000"


def test_a_finding_of_the_checks_stops_at_its_store(debug):
    session = debug("copy.asm --check --cr 2=1", "c", "c", status=1)
    assert "undefined-lane" in session.replies[0]
    assert "At copy.asm:7 (cycle 2, bundle 2)" in session.replies[0]
    assert "undefined-lane" in session.closing


def test_a_dump_is_written_only_after_a_whole_run(debug, folder):
    arguments = "count.asm --dump out.bin@0:8"
    assert "not written" in debug(arguments, "step").errors
    assert not (folder / "out.bin").exists()
    debug(arguments, "set u8(1) 9", "c")
    assert (folder / "out.bin").read_bytes() == bytes([0, 9, 0, 0, 0, 0, 0, 0])


def test_a_binary_finds_its_source_or_is_disassembled(debug, folder):
    (folder / "count.bin").write_bytes(ipu_lang.load_program("count.asm").binary)
    assert debug("count.bin").opening.startswith("At count.asm:8")
    (folder / "count.asm").write_text("BKPT;;")
    session = debug("count.bin", "b *3", "c", "list")
    assert session.opening == "At cycle 0, bundle 0\n -> INC lr1 1;;"
    assert re.search(r"B-> +\d+ +BLT lr1 cr2 bundle_0;;", session.last)


HARNESS = """\
from ipu_apps.base import IpuApp

class Harness(IpuApp):
    def setup(self, state):
        state.regfile.set_cr(2, 2)

    def teardown(self, state):
        print("total", state.regfile.get_lr(2))

if __name__ == "__main__":
    for name in ("count", "breaks", "count"):
        Harness(inst_path=f"{name}.asm").run()
"""


def test_a_harness_sets_up_and_tears_down(debug, folder):
    (folder / "harness.py").write_text(HARNESS)
    assert "total 20" in debug("count.asm --app harness:Harness --cr 2=2", "c").closing
    assert "total" not in debug("count.asm --app harness:Harness", "step").closing


def test_a_script_s_runs_share_the_breakpoints(debug, folder):
    (folder / "harness.py").write_text(HARNESS)
    commands = ["where", "catch break off", "b breaks.asm:7", "c", "step", "step", "quit"]
    session = debug("harness.py", *commands)
    assert session.replies[0].splitlines()[1].strip() == "<module> at harness.py:12"
    assert session.replies[2] == "Breakpoint 1 at breaks.asm:7 (not loaded)"
    assert session.replies[3].startswith("total 20\nBreakpoint 1.\nAt breaks.asm:7")
    assert session.replies[5].startswith("total 9\nAt count.asm:8 (cycle 0,")
    assert session.last == ""


def test_a_graph_stops_on_each_tile_in_turn(debug, folder):
    (folder / "graph.py").write_text(
        "import numpy as np, ipu_graph as g\n"
        "negate = g.jit(lambda x: g.tile_map(g.lax.neg_p, g.tile_put_sharded(x, (2, 5))))\n"
        "print(negate(np.float32([1, 2])).array)\n"
    )
    session = debug("graph.py", "break", "c", "c")
    assert "(tile 2, cycle 0," in session.opening
    assert "(tile 5, cycle 0," in session.replies[1]
    assert session.last == "[-1. -2.]"


def test_quitting_in_a_pytest_run_fails_no_test(folder):
    (folder / "test_two.py").write_text(
        "def test_first(run_kernel): run_kernel('count.asm')\n"
        "def test_second(run_kernel): run_kernel('count.asm')\n"
    )
    (folder / "go.py").write_text("import pytest\npytest.main(['-qs', 'test_two.py'])\n")
    command = [sys.executable, "-m", "ipu_lang", "debug", "go.py"]
    said = subprocess.run(command, input="quit\n", capture_output=True, text=True, check=False)
    assert "no tests ran" in said.stdout and "failed" not in said.stdout


def test_a_wrong_program_is_reported_as_by_run(debug, folder):
    (folder / "wrong.asm").write_text("INCC lr1 1;;")
    assert "wrong.asm:1:1" in debug("wrong.asm", status=1).errors


def test_a_source_cannot_steer_the_terminal(debug, folder):
    (folder / "odd.asm").write_text("BKPT;; # \x1b]0;title\x07" + "x" * 9999)
    opening = debug("odd.asm").opening
    assert opening.replace("\n", "").isprintable()
    assert len(opening) < 300


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("stpe", "Unknown command `stpe`; did you mean `step`?"),
        ("up", "Unknown command `up`; use `frame`"),
        ("cont", "Unknown command `cont`; did you mean `continue`?"),
        ("b lop", "There is no label or macro `lop`; did you mean `loop`?"),
        ("b cuont.asm:3", "There is no file `cuont.asm`; did you mean `count.asm`?"),
        ("b 99", "Line 99 produces no code, nor does any later line"),
        ("b 8 if totl > 1", "`totl` is not defined; did you mean `total`?"),
        ("b 8 if", "Usage: break [PLACE] [hits N] [if CONDITION]"),
        ("until *7", "There is no bundle at address 7: the program has 5"),
        ("b *-1", "There is no bundle at address -1: the program has 5"),
        ("step 0", "The count must be 1 or more, not 0"),
        ("watch", "Usage: watch STATE [hits N] [if CONDITION]"),
        ("frame 1", "There is no frame 1: the last is 0"),
        ("mismatch", "The case has no `expect`, so there is nothing to compare"),
        ("memory -1", "Bytes -0x1 to 0x7f are out of bounds: xmem ends at 0x800000"),
        ("catch fualt on", "There is no event `fualt`; did you mean `fault`?"),
    ],
)
def test_mistakes_name_their_cause(debug, line, message):
    assert debug("count.asm", line).last == message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("bre", "break  breakpoints"),
        ("break t", "twice"),
        ("b loop if to", "total"),
        ("print lr1+r_a", "r_acc"),
        ("get r1", "r1  r1_wide_debug"),
        ("info v", "vector"),
        ("zz", "There are none."),
    ],
)
def test_completions(debug, text, words):
    assert debug("count.asm", f"complete {text}").last == words


@pytest.mark.parametrize("program", ["count.asm", "copy.asm --check", "breaks.asm", "faulty.asm"])
def test_no_line_gives_a_traceback(program):
    rng = random.Random(program)
    names = [name for name in COMMANDS if name not in ("quit", "q")] + ["", "r_acc", "xmem"]
    words = "0 1 7 -1 1024 2**70 1.5 lr1 cr2 pc r0 r_acc[3] xmem x y[1] loop *2 a.json : = [] if"
    words = [
        *words.split(),
        "hits",
        "''",
        "{",
        "xmem[4:2]",
        "row(1)",
        "count.asm:3",
        "\u0663",
        "off",
    ]
    lines = [
        " ".join([rng.choice(names), *rng.choices(words, k=rng.randrange(3))]) for _ in "." * 300
    ]
    while lines:  # a command may leave the run
        arguments = ["debug", *program.split(), "--max-cycles", "2000"]
        result = CliRunner().invoke(main, arguments, "\n".join(lines), catch_exceptions=False)
        assert result.exit_code in (0, 1)
        del lines[: result.stdout.count("debug >>> ")]


def test_a_computed_template_variable_is_not_called_undefined(tmp_path):
    program = tmp_path / "computed.asm"
    program.write_text("{% set n = 4 %}{% set m = n * 2 %}\nINC lr1 {{ m }};;\n", encoding="utf-8")
    result = CliRunner().invoke(main, ["debug", str(program)], "p m\n")
    assert "`m` has no value here" in result.output
