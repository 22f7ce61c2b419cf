"""What is particular to a revision stays in its table."""

import re

from tests.conftest import ROOT

SOURCES = [
    path
    for package in ("ipu_lang", "ipu_lsp", "ipu_cli", "emulator")
    for path in (ROOT / package).rglob("*.py")
]


def test_only_one_module_reads_the_environment_variable():
    readers = [path for path in SOURCES if '"IPU_ISA"' in path.read_text("utf-8")]
    assert readers == [ROOT / "ipu_lang/isa/__init__.py"]


def test_a_table_imports_nothing_from_another_but_its_parent():
    tables = (ROOT / "ipu_lang/isa/revisions").glob("[!p]*.py")  # port rules know both sides
    pattern = r"^(?:from|import) .*\br\d{4}_\d\d\b(.*)"
    imports = {m for table in tables for m in re.findall(pattern, table.read_text("utf-8"), re.M)}
    assert imports == {" import ISA as PARENT"}
