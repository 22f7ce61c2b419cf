import shutil
import subprocess
import sysconfig

import pytest
from click.testing import CliRunner

import ipu_lang
from ipu_as import lark_tree
from ipu_as.cli import cli
from ipu_as.label import reset_labels

LOOPS = {
    "2026.03": "again: incr lr1 {{ 1 + 1 }};; blt lr1 lr2 again;; bkpt;;",
    "2026.08": "again: INC lr1 {{ 1 + 1 }};; BLT lr1 lr2 again;; BKPT;;",
    "2026.10": "again: INC lr1 {{ 1 + 1 }};; BLT.S lr1 lr2 again;; HALT;;",
}


def ipu_as(command, source, target, *flags):
    return CliRunner().invoke(
        cli, [command, "--input", str(source), "--output", str(target), *flags]
    )


def test_a_known_source_gives_its_word(tmp_path):
    assert lark_tree.assemble_to_mem_file("acc;;", str(tmp_path / "a")) is None
    line = "0x0400001000060000000000000000000000000000140001\n"
    assert (tmp_path / "a").read_bytes() == line.encode()
    assert lark_tree.assemble("acc;;") == [int(line, 16)]
    assert (lark_tree.instruction_aligned_bytes_len(), reset_labels()) == (24, None)


@pytest.mark.parametrize("source", LOOPS.values())
def test_one_string_for_each_bundle(source):
    words = lark_tree.assemble(source)
    texts = lark_tree.disassemble(words)
    assert len(words) == len(texts) == 3
    assert lark_tree.assemble("\n".join(texts)) == lark_tree.assemble(source) == words
    assert lark_tree.disassemble([]) == []


@pytest.mark.parametrize("source", LOOPS.values())
@pytest.mark.parametrize("format", ["bin", "mem"])
def test_the_functions_and_the_command_agree(tmp_path, source, format):
    written, code, text, again = (tmp_path / name for name in ("in", "code", "text", "again"))
    getattr(lark_tree, f"assemble_to_{format}_file")(source, code)
    getattr(lark_tree, f"disassemble_from_{format}_file")(str(code), str(text))
    assert ipu_as("disassemble", code, written, "--format", format).exit_code == 0
    assert written.read_bytes() == text.read_bytes()
    assert ipu_as("assemble", written, again, "--format", format).exit_code == 0
    assert again.read_bytes() == code.read_bytes()


@pytest.mark.parametrize("kind", [SystemExit, ipu_lang.AssemblyError])
def test_a_bad_source_is_both_an_exit_and_an_error(tmp_path, capsys, kind):
    with pytest.raises(kind) as caught:
        lark_tree.assemble_to_bin_file("acc;;\nsett lr1 1;;", tmp_path / "out")
    assert (caught.value.code, caught.value.diagnostics[0].line) == (1, 2)
    assert "2:1: error[unknown-mnemonic]" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_the_installed_command_takes_mem_without_asking(tmp_path):
    (tmp_path / "k.asm").write_bytes(b"acc;; # a lone CR ends a line\rbkpt;;")
    program = shutil.which("ipu-as", path=sysconfig.get_path("scripts"))
    done = subprocess.run(
        [program, "assemble", "--input", "k.asm", "--output", "k.bin"],
        cwd=tmp_path,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (0, "Assembling k.asm\nWrote k.bin\n")
    assert (tmp_path / "k.bin").read_text() == ipu_lang.assemble("acc;; bkpt;;").mem


@pytest.mark.parametrize(
    ("command", "files", "flags", "status", "message"),
    [
        ("assemble", ("bad", "out"), [], 1, "bad:1:1"),
        ("disassemble", ("bad", "out"), ["--format", "bin"], 1, "not a whole number"),
        ("disassemble", ("bad", "out"), [], 1, "is not a number"),
        ("assemble", ("absent", "out"), [], 2, "does not exist"),
        ("assemble", ("good", "out"), ["--format", "hex"], 2, "hex"),
        ("assemble", ("good", "absent/out"), [], 2, "out"),
        ("assemble", ("good", "good"), [], 2, "overwrite"),
    ],
)
def test_a_failed_command_names_the_cause_and_changes_no_file(
    tmp_path, command, files, flags, status, message
):
    contents = {"good": "acc;;", "bad": "ac;;"}
    for name, text in contents.items():
        (tmp_path / name).write_text(text)
    result = ipu_as(command, *(tmp_path / name for name in files), *flags)
    assert (result.exit_code, type(result.exception)) == (status, SystemExit)
    assert message in result.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == contents


def test_a_bin_that_is_read_as_a_mem_is_called_that(tmp_path):
    lark_tree.assemble_to_bin_file("BKPT;;", tmp_path / "k.bin")
    with pytest.raises(ValueError, match=r"it may be a `\.bin`"):
        lark_tree.disassemble_from_mem_file(tmp_path / "k.bin", tmp_path / "k.asm")


SCALED = """{#- ipu:params
    step: int
-#}
{% include "halt.inc" %}
"""


@pytest.fixture
def scaled(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/halt.inc").write_text("INC lr0 {{ step }};; HALT;;")
    (tmp_path / "k.asm").write_text(SCALED)
    (tmp_path / "break.asm").write_text("BREAK;; HALT;;")
    return tmp_path


@pytest.mark.parametrize("target", ["emulator", "hardware"])
def test_the_command_takes_defines_include_folders_and_a_target(scaled, target):
    flags = ["--define", "step=1", "--define", "step=7", "-I", "lib", "--target", target]
    assert ipu_as("assemble", "k.asm", "k.bin", "--format", "bin", *flags).exit_code == 0
    expected = ipu_lang.assemble("INC lr0 7;; HALT;;", "2026.10", target=target)
    assert (scaled / "k.bin").read_bytes() == expected.binary


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("--input k.asm --define step=7 -I lib", 0, "k.asm: no errors"),
        ("k.asm --define step=7 -I lib --json", 0, "[]"),
        ("k.asm --define step=7", 1, "halt.inc"),
        ("k.asm -I lib", 1, "step"),
        ("break.asm", 0, "no errors"),
        ("break.asm --target hardware --json", 1, '"severity": "error"'),
        ("", 2, "give one file"),
    ],
)
def test_check_reports_what_assemble_would(scaled, arguments, status, message):
    result = CliRunner().invoke(cli, ["check", *arguments.split()])
    assert result.exit_code == status, result.output
    assert message in result.output
