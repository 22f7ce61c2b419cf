import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

from tests.cli.kernels import APP, DOUBLE, LIBRARY, PROJECT, X, case

FLAGS = "--mode fp32 --cr 2=0x40 --load x.npy@0"
ENDLESS = "spin:\n    INC lr3 1; B spin;;\n    BKPT;;\n"

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and a pseudo-terminal")


def test_a_run_ends_with_its_summary(ipu):
    ipu.write(PROJECT)
    result = ipu.process("run double.asm")
    assert result.stderr == ""
    assert result.stdout.splitlines() == [
        "program      double.asm, case small",
        "revision     2026.08 (detected), mode fp32",
        "cycles       9",
        "multiplier   2 cycles (22.2%)",
        "accumulator  4 cycles (44.4%)",
        "idle         0 cycles (0.0%)",
        "XMEM         2 reads, 2 writes",
        "y            all 256 elements match",
        "result       passed",
    ]


def test_json_reports_the_registers_counters_and_status(ipu):
    ipu.write(PROJECT)
    report = json.loads(ipu("run double.asm --lr 5=-1 --json").stdout)
    assert (report["isa"], report["cycles"], report["fault"]) == ("2026.08", 9, None)
    assert report["lr"] == [0, 2, 0, 0, 0, 2**32 - 1] + [0] * 10
    assert (report["stats"]["xmem_writes"], report["status"]) == (2, "passed")


@pytest.mark.parametrize(
    ("files", "line", "status", "problem", "lines"),
    [
        ({"double.asm": "BKPT;;\nBKTP;;"}, "double.asm", 1, "BKTP", [2]),
        ({"ipu.toml": "\n\nisa = 5"}, "double.asm", 1, "isa", [3]),
        ({"cut.bin": b"123"}, "cut.bin", 1, "cut.bin", []),
        ({}, "double.asm --case none", 2, "no case `none`", []),
    ],
)
def test_json_tells_why_a_program_could_not_run(ipu, files, line, status, problem, lines):
    ipu.write(PROJECT)
    keys = json.loads(ipu("run double.asm --json").stdout).keys()
    ipu.write(files)
    result = ipu(f"run {line} --json", status=status)
    report = json.loads(result.stdout)
    assert report.keys() == keys | {"message", "diagnostics"}
    assert (report["status"], report["cycles"], report["fault"]) == ("error", None, None)
    assert [diagnostic["line"] for diagnostic in report["diagnostics"]] == lines
    assert problem in report["message"]
    assert report["message"] == result.stderr.rstrip()


@pytest.mark.parametrize("engine", ["interpreter", "native"])
def test_options_alone_set_a_run_up(ipu, folder, engine):
    ipu.write({"double.asm": DOUBLE, "x.npy": X})
    dumps = "--dump y.bin@0x8000:512 --dump y.npy@32768:1024:float32"
    assert "ran, not checked" in ipu(f"run double.asm {FLAGS} {dumps} --engine {engine}").stdout
    assert (folder / "y.bin").read_bytes() == (2 * X[0]).tobytes()
    assert np.array_equal(np.load("y.npy"), 2 * X.ravel())


def test_options_override_the_case(ipu):
    ipu.write(PROJECT | {"minus.npy": -X})
    ipu("run double.asm --load minus.npy@x -D rows=1 --dump got.npy@y", status=1)
    assert np.array_equal(np.load("got.npy"), [-2 * X[0], np.zeros(128)])


def test_atol_decides_whether_a_result_passes(ipu):
    ipu.write(PROJECT | {"y.npy": 2 * X + 0.25})
    ipu("run double.asm --atol 0.2", status=1)
    assert "largest error 0.25" in ipu("run double.asm --atol 0.25").stdout


def test_a_fault_is_shown_at_its_line(ipu):
    ipu.write(PROJECT)
    result = ipu("run double.asm --cr 2=16384 --json", status=1)
    assert result.stderr.startswith("error[xmem-range]: ")
    assert result.stderr.splitlines()[1:-1] == [
        "  --> double.asm:2:5",
        "   |",
        " 2 |     STR_ACC_REG {{ row }} cr2",
        "   |     ^^^^^^^^^^^ lr1 = 0, cr2 = 16384",
        "   = in macro `store`, called at double.asm:7",
        "   = with _ = 0, in the loop at double.asm:4",
        "   = at cycle 2, bundle 2, in `STR_ACC_REG lr1 cr2`",
    ]
    fault = json.loads(result.stdout)["fault"]
    assert (fault["kind"], fault["pc"], fault["line"]) == ("xmem-range", 2, 2)
    assert fault["file"].endswith("double.asm")


def test_reaching_max_cycles_is_a_fault(ipu):
    ipu.write({"spin.asm": ENDLESS})
    report = json.loads(ipu("run spin.asm --max-cycles 1_000 --json", status=1).stdout)
    assert (report["cycles"], report["fault"]["kind"]) == (1000, "cycle-limit")


def test_an_application_prints_beside_the_json(ipu):
    ipu.write({"double.asm": DOUBLE, "x.npy": X, "y.npy": 2 * X, "harness.py": APP})
    app = "--app harness:App --arg inputs_path=x.npy"
    result = ipu(f"run double.asm {app} --expect y.npy@0x8000 --json")
    assert (json.loads(result.stdout)["status"], result.stderr) == ("passed", "setting up\n")


def test_an_exception_in_an_application_is_shown_at_its_line(ipu):
    ipu.write({"double.asm": DOUBLE, "harness.py": APP})
    message = ipu("run double.asm --app harness:App", status=1).stderr
    assert "harness.py:8:9" in message
    assert "give it with `--arg`" in message


def test_a_library_kernel_is_judged_only_against_a_golden_file(ipu):
    ipu.write(LIBRARY)
    run = "run kernels/eltwise/copy/copy.asm"
    result = ipu(run)
    assert result.stdout.endswith("ran, not checked\n")
    assert "no golden for `y`" in result.stderr
    assert ipu(f"{run} --case mine").stdout.endswith("passed\n")
    assert "mode nx8, format e4" in ipu(f"{run} --case mine@e4 --dump y.npy@y").stdout
    assert np.allclose(np.load("y.npy"), np.linspace(-3, 3, 100), rtol=0.07)
    assert ipu(f"{run} --case mine --load y.npy@x").stdout.endswith("ran, not checked\n")


def test_a_library_kernel_may_name_only_the_crs_that_it_binds(ipu):
    ipu.write(LIBRARY | {"kernels/eltwise/copy/copy.asm": "SET lr0 cr9; HALT;;"})
    assert "cr9 is used" in ipu("run kernels/eltwise/copy/copy.asm", status=1).stderr


def test_fp8_arrays_are_numbers_in_both_directions(ipu):
    ipu.write({"halt.asm": "BKPT;;", "x.npy": np.array([0.5, -3.0])})
    dumps = "--dump same.npy@x --dump codes.bin@0:2:fp8"
    ipu(f"run halt.asm --mode fp8_e4m3 --load x.npy@0:fp8 {dumps}")
    assert np.load("same.npy").tolist() == [0.5, -3.0]
    assert np.fromfile("codes.bin", np.uint8).tolist() == [0x30, 0xC4]


def test_a_python_file_gets_the_arguments_after_it(ipu):
    ipu.write({"script.py": "import sys\nprint(__name__, sys.argv[1:])\n"})
    assert ipu("run script.py --json -k").stdout.startswith("__main__ ['--json', '-k']\n")


@pytest.mark.parametrize("command", ["run", "debug"])
def test_a_python_file_sees_the_path_that_python_would_give(ipu, folder, command):
    ipu.write({"sub/script.py": "import sys\nprint(sys.path[0], 'src' in sys.path[1])\n"})
    assert ipu(f"{command} sub/script.py").stdout == f"{folder / 'sub'} False\n"


def test_a_python_file_that_changes_folder_leaves_its_trace_where_it_was_asked_for(ipu, folder):
    ipu.write({"sub/script.py": "import os\nos.chdir('sub')\n"})
    ipu("run --trace trace.json sub/script.py")
    assert (folder / "trace.json").is_file()


def test_an_exception_after_a_change_of_folder_is_still_placed(ipu):
    ipu.write({"sub/script.py": "import os\nos.chdir('sub')\n1 / 0\n"})
    assert "script.py:3:1" in ipu("run sub/script.py", status=1).stderr


def test_an_exception_in_a_python_file_is_shown_with_its_calls(ipu):
    ipu.write({"script.py": "def divide():\n    1 / 0\n\ndivide()\n"})
    message = ipu("run script.py", status=1).stderr
    assert message.startswith("error[python]: ZeroDivisionError")
    assert "script.py:2:5" in message
    assert "called at script.py:4" in message


def test_a_short_run_imports_nothing_slow(ipu):
    ipu.write(PROJECT)
    imports = ipu.process("run double.asm", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    names = {line.rpartition("|")[2].strip() for line in imports.stderr.splitlines()}
    assert "numpy" in names
    assert not names & {"rich", "llvmlite", "ml_dtypes", "pygls", "ipu_graph", "ipu_lang.lints"}
    assert not names & {
        "ipu_lang.project.kernel",
        "ipu_lang.project.kernel_toml",
        "ipu_lang.project.headers.vertex",
        "ipu_emu.checking",
    }


@posix
def test_a_long_run_shows_progress_and_ends_cleanly_on_ctrl_c(ipu, folder):
    import pty

    ipu.write({"spin.asm": ENDLESS, "out.bin": b"earlier"})
    screen, terminal = pty.openpty()
    with ipu.start(
        "run spin.asm --engine interpreter --dump out.bin@0:4",
        stdout=subprocess.PIPE,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm", "COLUMNS": "120"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        os.close(terminal)
        try:
            read_until(screen, b"at spin.asm:2")
            process.send_signal(signal.SIGINT)
            assert b"interrupted at cycle" in read_until(screen, b"out.bin is not written")
            assert process.wait(60) == 130
        finally:
            process.kill()
            os.close(screen)
        assert process.stdout.read().endswith(b"interrupted\n")
    assert (folder / "out.bin").read_bytes() == b"earlier"


CTRL_C_WHILE_TRANSLATING = """
import _thread, signal, threading
from ipu_cli import main
from ipu_emu.engines.llvm import jit

signal.signal(signal.SIGINT, signal.default_int_handler)
jit.Translation = lambda *_: (_thread.interrupt_main(), threading.Event().wait())
main(["run", "halt.asm", "--engine", "native"])
"""


def test_ctrl_c_does_not_wait_for_a_translation(ipu, folder):
    ipu.write({"halt.asm": "BKPT;;"})
    command = [sys.executable, "-c", CTRL_C_WHILE_TRANSLATING]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60)
    assert done.returncode == 130 and done.stdout.endswith("interrupted\n")


def read_until(screen, text):
    import select

    seen = b""
    while text not in seen:
        assert select.select([screen], [], [], 60)[0], seen
        seen += os.read(screen, 4096)
    return seen


def test_each_case_has_a_name(ipu):
    ipu.write(PROJECT | {"ipu.toml": case() + case("one", more="define = { rows = 1 }")})
    assert json.loads(ipu("run double.asm --case one --json", status=1).stdout)["cycles"] == 5
    assert "did you mean `small`?" in ipu("run double.asm --case smal", status=2).stderr
