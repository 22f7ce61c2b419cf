"""The architecture page matches the source tree."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/architecture.md").read_text("utf-8")


def named_paths():
    """Yield each path on the page. Under a heading that is a folder, paths are relative to it."""
    for section in re.split(r"^#+ ", PAGE, flags=re.MULTILINE):
        heading = re.match(r"`(.+/)`\n", section)
        if heading:
            section = section[heading.end() :]
        folder = ROOT / heading[1] if heading else ROOT
        for name in re.findall(r"`([\w./-]+)`", section):
            is_path = "/" in name or name.endswith(".py")
            if is_path and not name.startswith(("/", "../")):
                yield folder / name


def package_folders():
    """Yield each folder of Python modules in the packages."""
    for package in [*ROOT.glob("ipu_*/"), *ROOT.glob("emulator/ipu_*/")]:
        for module in package.rglob("*.py"):
            if not module.is_relative_to(ROOT / "ipu_cli/starter"):
                yield module.parent


def test_every_named_path_exists():
    paths = set(named_paths())
    assert ROOT / "ipu_lang/isa/values.py" in paths
    assert [path for path in sorted(paths) if not path.exists()] == []


def test_every_package_folder_is_named():
    folders = set(package_folders())
    assert ROOT / "emulator/ipu_emu/engines/llvm" in folders
    assert sorted(folders - set(named_paths())) == []
