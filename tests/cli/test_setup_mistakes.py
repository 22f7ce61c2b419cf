"""The ordinary slips of setting a run up, and what the command says to each."""

import pytest

from tests.cli.kernels import DOUBLE, PROJECT, X, case


@pytest.mark.parametrize(
    ("right", "wrong", "note"),
    [
        ('mode = "fp32"', "", "`x` holds float32, but the mode is `int8`; try the mode `fp32`"),
        ('"fp32"', '"int32"', "`x` holds float32, but the mode is `int32`; try the mode `fp32`"),
        ("2 = 64", "2 = 0x8000", "cr2 holds the address of `y` in bytes, but instructions count"),
        ("0x8000", "64", "`y` starts 64 bytes into row 0: an address counts bytes"),
        ("2 = 64", "3 = 64", "nothing sets cr2, so the program reads 0 there"),
        ("= 0 }", '= 0 }, { file = "y.npy", address = 512 }', "`y` is loaded over `x`, from 0x200"),
    ],
)
def test_a_failed_run_names_what_is_odd_in_its_case(ipu, right, wrong, note):
    ipu.write(PROJECT | {"ipu.toml": case().replace(right, wrong)})
    assert f"= note: {note}" in ipu("run double.asm", status=1).stderr


def test_a_format_that_the_mode_lacks_is_not_blamed_on_another_revision(ipu):
    ipu.write(PROJECT)
    message = ipu("run double.asm --format e4", status=2).stderr
    assert "the mode is `fp32` in revision 2026.10; set the mode to `nx8`" in message


def test_a_sound_case_is_not_blamed_for_a_wrong_result(ipu):
    ipu.write(PROJECT | {"y.npy": 3 * X})
    assert "note" not in ipu("run double.asm", status=1).stderr


def test_a_run_that_nothing_sets_up_says_so(ipu):
    ipu.write({"double.asm": DOUBLE, "count.asm": "INC lr1 1;; BKPT;;"})
    assert "no case sets up this program, so it reads 0 in cr2" in ipu("run double.asm").stderr
    assert ipu("run double.asm --cr 2=64").stderr == ipu("run count.asm").stderr == ""


def test_a_vertex_is_run_by_its_graph(ipu):
    header = "{# ipu:vertex\noutput y: float32[128]\n#}\n"
    ipu.write({"vertex.asm": header + "STR_ACC_REG lr0 {{ y.base }}; BKPT;;"})
    assert "run the Python file that uses it" in ipu("run vertex.asm").stderr


@pytest.mark.parametrize("typed", ["double.asm", "double", "src/duoble.asm", "."])
def test_a_wrong_path_gets_the_program_of_a_case(ipu, typed):
    cases = case().replace("double.asm", "src/double.asm")
    ipu.write({"src/double.asm": DOUBLE, "ipu.toml": cases})
    message = ipu(f"run {typed}", status=2).stderr.replace("\\", "/")
    assert "Did you mean 'src/double.asm'?" in message


def test_a_wrong_type_to_dump_is_not_called_an_expectation(ipu):
    ipu.write(PROJECT)
    message = ipu("run double.asm --dump out.npy@0:4:f32", status=2).stderr
    assert "the TYPE of --dump cannot be `f32`" in message


def test_the_cycle_limit_shows_the_counters_and_its_flag(ipu):
    ipu.write({"spin.asm": "spin: INC lr3 1; B spin;;"})
    message = ipu("run spin.asm --max-cycles 7", status=1).stderr
    assert "= lr3 = 7\n" in message and "--max-cycles" in message


def test_cases_that_fail_alike_are_reported_once(ipu):
    ipu.write(PROJECT | {"double.asm": "BKTP;;", "ipu.toml": case("a") + case("b")})
    output = ipu("test -j 1", status=1).stdout
    assert output.count("unknown mnemonic") == 1
    assert "---- double.asm::a\n---- double.asm::b\nerror" in output
