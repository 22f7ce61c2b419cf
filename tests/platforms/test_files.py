"""Files and pipes, where the systems differ."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ipu_lang import paths

UNTIDY = "INC   lr0 1 ;;\n# größe\n\tBKPT;;"


def ipu(folder, *arguments):
    command = [sys.executable, "-m", "ipu_lang", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, timeout=300)


def test_fmt_changes_a_file_that_another_process_has_open(tmp_path):
    kernel = tmp_path / "k.asm"
    kernel.write_bytes(b"BKPT          ;;\n")
    with kernel.open("rb"):
        result = ipu(tmp_path, "fmt")
    assert result.returncode == 0, result.stderr
    assert kernel.read_bytes() == b"    BKPT;;\n"
    assert list(tmp_path.iterdir()) == [kernel]


def test_a_piped_diff_has_the_bytes_of_the_file(tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/λ.asm").write_bytes("# λ\tµ\r\nBKPT;;\r\n".encode())
    expected = "--- src/λ.asm\n+++ src/λ.asm\n@@ -1,2 +1,2 @@\n"
    expected += " # λ\tµ\r\n-BKPT;;\r\n+    BKPT;;\r\n"
    assert ipu(tmp_path, "fmt", "--diff").stdout == expected.encode()


def test_piped_output_keeps_every_character(tmp_path):
    (tmp_path / "λ.asm").write_bytes("# λ\nBKPT;;\n".encode())
    assert "# λ".encode() in ipu(tmp_path, "expand", "λ.asm").stdout
    assert "λ.asm".encode() in ipu(tmp_path, "fmt", "--check").stdout


@pytest.mark.tools
def test_git_applies_the_diff_with_the_result_of_fmt(tmp_path):
    saved = {
        f"{encoding} {len(end)}.asm": UNTIDY.replace("\n", end).encode(encoding)
        for encoding in ("utf-8", "utf-8-sig", "cp1252")
        for end in ("\n", "\r\n")
    }
    patched, formatted = tmp_path / "patched", tmp_path / "formatted"
    patched.mkdir()
    for name, data in saved.items():
        (patched / name).write_bytes(data)
    shutil.copytree(patched, formatted)
    patch = ipu(patched, "fmt", "--diff").stdout
    subprocess.run(["git", "apply", "-p0"], cwd=patched, input=patch, check=True)
    ipu(formatted, "fmt")
    for name, data in saved.items():
        assert (patched / name).read_bytes() == (formatted / name).read_bytes() != data


def test_on_macos_two_spellings_are_one_file_if_the_volume_ignores_case(tmp_path, monkeypatch):
    """Under Wine the volume does, and on Linux it does not."""
    (tmp_path / "Src").mkdir()
    (tmp_path / "Src/Sum.asm").touch()
    ignores_case = (tmp_path / "src").exists()
    with monkeypatch.context() as macos:
        macos.setattr(sys, "platform", "darwin")
        macos.setattr("os.path.realpath", str)  # there it keeps the spelling
        same = [
            paths.file_key(tmp_path / name) == paths.file_key(tmp_path / name.lower())
            for name in ("Src/Sum.asm", "Src/Unsaved.asm")
        ]
        same.append(paths.is_inside(tmp_path / "src/sum.asm", [tmp_path / "Src"]))
        key = paths.file_key(tmp_path / "Src/Sum.asm")
    assert same == [ignores_case] * 3
    assert Path(key).is_file()
