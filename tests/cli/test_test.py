import gc
import json
import os
import signal
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest

from ipu_emu.core.machine import Machine
from tests.cli.kernels import APP, COPY, LIBRARY, PROJECT, VIA_SCRATCH, X, case

OFF = 2 * X
OFF[1, 3], OFF[1, 70] = -1, 0.5

MIXED = PROJECT | {
    "off.npy": OFF,
    "ipu.toml": case()
    + case("wrong", '{ name = "y", file = "off.npy", address = 0x8000 }')
    + case("idle", "")
    + case("broken", more="define = { rows = 'many' }"),
}


def statuses(result):
    return {entry["name"]: entry["status"] for entry in json.loads(result.stdout)}


def test_cases_run_in_parallel_and_are_reported_in_order(ipu, folder):
    ipu.write(MIXED)
    lines = ipu.process("test -j2 --junit report.xml", status=1).stdout.splitlines()
    assert lines[:4] == [
        "passed    double.asm::small (9 cycles)",
        "failed    double.asm::wrong (9 cycles)",
        "unchecked double.asm::idle (9 cycles)  ran, not checked: it has no `expect`",
        "error     double.asm::broken",
    ]
    assert lines[-1].startswith("1 passed, 1 failed, 1 error, 1 unchecked in ")
    suite = ElementTree.parse(folder / "report.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == list("4111")
    tags = [[child.tag for child in testcase] for testcase in suite]
    assert tags == [[], ["failure"], ["skipped"], ["error"]]


def test_a_mismatch_names_rows_lanes_values_and_the_store(ipu):
    ipu.write(MIXED)
    [entry] = json.loads(ipu("test double.asm --json --case=wrong", status=1).stdout)
    assert entry["message"].splitlines() == [
        "error[mismatch]: y: 2 of 256 elements differ",
        "  --> double.asm:2:5",
        "   |",
        " 2 |     STR_ACC_REG {{ row }} cr2",
        "   |     ^^^^^^^^^^^ bundle 6 stored y[1, 3] at cycle 6",
        "   = in macro `store`, called at double.asm:7",
        "   = with _ = 1, in the loop at double.asm:4",
        "   = y[1, 3], row 65 lane 3 (0x820c): got 262.0, expected -1.0",
        "   = y[1, 70], row 65 lane 70 (0x8318): got 396.0, expected 0.5",
    ]
    assert (entry["file"], entry["line"]) == (str(ipu.folder / "double.asm"), 2)
    assert entry["seconds"] > 0


def test_a_row_that_was_never_stored_is_blamed_on_the_expectation(ipu):
    ipu.write(PROJECT | {"ipu.toml": case(more="define = { rows = 1 }")})
    output = ipu("test", status=1).stdout
    assert "--> ipu.toml:8:" in output
    assert "the program never stored y[1, 0]" in output


def test_cases_are_selected_by_name_and_keyword(ipu):
    ipu.write(MIXED)
    assert list(statuses(ipu("test --json -j1 --case idle --case small"))) == ["small", "idle"]
    assert list(statuses(ipu("test . double.asm --json -k ASM::SM"))) == ["small"]
    assert "matches -k" in ipu("test -k nothing", status=1).stderr
    assert "did you mean `small`?" in ipu("test --case smal", status=2).stderr


def test_checking_nothing_is_no_success(ipu):
    assert "there is no case" in ipu("test", status=1).stderr
    ipu.write(MIXED)
    result = ipu("test -k idle", status=1)
    assert "passed" not in result.stdout
    assert "no case checked anything" in result.stderr


def test_a_broken_configuration_file_stops_only_its_own_cases(ipu):
    ipu.write(PROJECT | {"a/ipu.toml": case(more="mdoe = 1"), "b/kernel.toml": "[kernel"})
    result = ipu("test . a -j1 --junit report.xml", status=1)
    assert result.stdout.replace("\\", "/").splitlines()[:3] == [
        "error     a/ipu.toml",
        "error     b/kernel.toml",
        "passed    double.asm::small (9 cycles)",
    ]
    assert result.stdout.count("did you mean `mode`?") == 1
    assert ElementTree.parse("report.xml").getroot().get("errors") == "2"


def test_every_case_and_format_of_a_library_kernel_runs(ipu):
    ipu.write(LIBRARY)
    assert statuses(ipu("test -j1 --json")) == {
        "default": "unchecked",
        "default@e4": "unchecked",
        "mine": "passed",
        "mine@e4": "passed",
    }


def test_the_checks_let_a_library_kernel_overwrite_its_scratch_but_not_its_input(ipu):
    ipu.write(VIA_SCRATCH)
    assert "2 passed, 2 unchecked" in ipu("test -j1 --check").stdout
    ipu.write({"kernels/eltwise/copy/copy.asm": COPY.replace("cr.y", "cr.x")})
    assert "overwritten-input" in ipu("test --case default --check", status=1).stdout


def test_a_checked_case_frees_its_machine_at_once(ipu):
    def machines():
        return sum(type(found) is Machine for found in gc.get_objects())

    ipu.write(LIBRARY)
    gc.collect()
    before = machines()
    ipu("test -j1 --check")
    assert machines() == before


def test_update_writes_the_golden_of_a_library_kernel(ipu, folder):
    ipu.write(LIBRARY)
    (golden := folder / "kernels/eltwise/copy/y.npy").unlink()
    assert "y.npy does not exist" in ipu("test -j1 --case mine", status=1).stdout
    assert "1 passed, 1 updated" in ipu("test -j1 --update -k mine").stdout
    assert np.array_equal(np.load(golden), np.linspace(-3, 3, 100, dtype=np.float32))


def test_a_missing_golden_fails_until_update_writes_what_was_stored(ipu, folder):
    ipu.write(PROJECT | {"ipu.toml": case(expect='{ file = "new/y.npy", address = 0x8000 }')})
    assert "new/y.npy does not exist" in ipu("test", status=1).stdout.replace("\\", "/")
    result = ipu("test --update")
    assert "float32[2, 128]" in result.stdout
    assert "passed" not in result.stdout
    assert np.array_equal(np.load("new/y.npy"), 2 * X)
    assert statuses(ipu("test --json")) == {"small": "passed"}


@pytest.mark.parametrize(
    ("expect", "old", "new"),
    [
        ("", np.zeros((4, 32), np.float32), 2 * X[0].reshape(4, 32)),
        (", shape = [3]", np.zeros(9, np.float32), 2 * X[0, :3]),
        (", atol = 1", 2 * X + 0.5, 2 * X + 0.5),
        ("", b"damaged", 2 * X),
    ],
    ids=["keeps its shape", "takes the case's shape", "spares a match", "replaces rubbish"],
)
def test_update_rewrites_the_golden_file(ipu, expect, old, new):
    toml = case(expect=f'{{ file = "y.npy", address = 0x8000{expect} }}')
    ipu.write(PROJECT | {"y.npy": old, "ipu.toml": toml})
    ipu("test --update")
    assert np.array_equal(np.load("y.npy"), new)


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        (case(more="max_cycles = 4"), "cycle-limit"),
        (case(expect='{ file = "x.npy", address = 0x8000 }'), "also an input"),
        (case(expect='{ file = "z.npy", address = 0x7000 }'), "stores nothing at 0x7000"),
    ],
    ids=["fault", "input", "address"],
)
def test_update_writes_nothing_that_it_should_not(ipu, folder, toml, message):
    ipu.write(PROJECT | {"y.npy": OFF, "ipu.toml": toml})
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert message in ipu("test --update", status=1).stdout
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_only_the_first_case_that_names_a_golden_writes_it(ipu):
    toml = case() + case("same") + case("other", more="define = { rows = 1 }")
    ipu.write(PROJECT | {"y.npy": OFF, "ipu.toml": toml})
    result = ipu("test --update --json", status=1)
    assert statuses(result) == {"small": "updated", "same": "passed", "other": "failed"}
    assert np.array_equal(np.load("y.npy"), 2 * X)


def test_each_folder_has_its_own_harness(ipu):
    toml = case(more='app = "harness:App"\nargs = { inputs_path = "x.npy" }')
    for name, app in {"a": APP, "b": APP + "        print('\\x1b[2J'); 1 / 0\n"}.items():
        files = PROJECT | {"ipu.toml": toml, "harness.py": app}
        ipu.write({f"{name}/{file}": content for file, content in files.items()})
    output = ipu("test -j1 --junit report.xml", status=1).stdout
    assert "1 passed, 1 error" in output
    assert "its harness printed:\nsetting up\n\ufffd[2J" in output
    assert len(ElementTree.parse("report.xml").findall(".//system-out")) == 2


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("jobs", [1, 2])
def test_ctrl_c_ends_the_cases_and_keeps_the_earlier_report(ipu, folder, jobs):
    endless = f'[[case]]\nprogram = "spin.asm"\nmax_cycles = {2**60}\n'
    ipu.write(PROJECT | {"ipu.toml": case() + endless, "spin.asm": "top: B top;;", "out": "old"})
    with ipu.start(
        f"test -j{jobs} --junit out",
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            assert process.stdout.readline().startswith(b"passed")
            process.send_signal(signal.SIGINT)
            # The pipes close only once the workers have ended too.
            assert process.communicate(timeout=60) == (b"", b"interrupted\n")
        finally:
            process.kill()
    assert (process.returncode, (folder / "out").read_text()) == (130, "old")


@pytest.mark.slow
def test_a_case_that_kills_its_process_takes_no_other_with_it(ipu):
    toml = case("first") + case("fatal", more='app = "fatal:App"') + case("last")
    ipu.write(PROJECT | {"ipu.toml": toml, "fatal.py": "import os\nos._exit(3)\n"})
    result = ipu.process("test -j2 --json", status=1)
    assert statuses(result) == {"first": "passed", "fatal": "error", "last": "passed"}
