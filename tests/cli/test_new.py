import subprocess
import sys
from importlib import import_module

import pytest

KERNEL = "src/ipu_apps/my_scale/my_scale.asm"


def python(*arguments, **options):
    return subprocess.check_output([sys.executable, *arguments], text=True, **options)


def test_a_new_application_passes_everything(ipu, folder, monkeypatch):
    ipu("new my-scale")
    monkeypatch.chdir(folder / "my-scale")
    ipu("check --strict .")
    ipu("fmt --check .")
    assert ipu(f"run {KERNEL}").stdout.endswith("passed\n")
    assert "2 passed" in ipu("test -j1 --check").stdout
    assert "6 passed" in python("-m", "pytest")
    assert python("-m", "ipu_apps.my_scale", cwd="src") == "Finished in 452 cycles\n"


@pytest.mark.parametrize("name", ["3x3 Conv", "class", "base", "ipu", "fully_connected", "测试"])
def test_any_name_gives_an_application_that_runs(ipu, name):
    import_module("ipu_apps.fully_connected")  # the new one must win over ours
    ipu(f"new '{name}'")
    assert "1 passed" in ipu(f"test '{name}' --case app").stdout


def test_nothing_is_overwritten(ipu, folder):
    ipu.write({"old/ipu.toml": "mine", "empty/.git/HEAD": "mine"})
    assert "is not empty" in ipu("new old", status=2).stderr
    ipu("new old/ipu.toml", status=2)
    assert [path.read_text() for path in (folder / "old").iterdir()] == ["mine"]
    ipu("new empty")
    assert [path.name for path in (folder / "empty").glob(".*")] == [".git"]


def test_a_new_library_kernel_passes_in_both_modes_with_numpy_alone(ipu, folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    ipu("new my-scale --isa 2026.10")
    monkeypatch.chdir(folder / "my-scale")
    ipu("check --strict .")
    ipu("fmt --check .")
    report = ipu("test -j1 --check --scramble").stdout
    assert "4 passed" in report and "large@e4" in report
    kernel = folder / "my-scale/kernels/elementwise/my_scale/my_scale.asm"
    assert ipu(f"run {kernel.as_posix()} --format e4 -D rows=2").stdout.endswith("passed\n")
    kernel.write_text(kernel.read_text().replace("relu", "identity"))
    assert "4 failed" in ipu("test -j1", status=1).stdout
