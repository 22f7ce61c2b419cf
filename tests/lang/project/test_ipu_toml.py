import json
import random
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import jsonschema
import pytest

from ipu_lang.diagnostics import DiagnosticError
from ipu_lang.isa import REVISIONS
from ipu_lang.project import (
    CASE_KEYS,
    CaseError,
    case_from_mapping,
    cases_for,
    cases_under,
    check_case,
    json_schema,
    load_project,
)
from ipu_lang.project.toml_file import TomlDocument
from ipu_lang.source import Source
from tests.conftest import ROOT

EXAMPLE = """\
isa = "2026.08"  # größe
include = ["lib"]
define = { unroll = 2 }

[lint]
ignore = ["dead-store"]

[[case]]
name = "small"
program = "scale.asm"
mode = "fp32"
options = { elu_alpha = 0.5 }
define = { rows = 4 }
cr = { 2 = 0, cr3 = -1 }
load = [{ name = "x", file = "data/x.npy", address = 0 }]
expect = [{ file = 'data\\y.npy', address = 0x8000, rtol = 1e-6 }]

[[case]]
name = "harness"
program = "scale.asm"
app = "my_app:MyApp"
args = { inputs_path = "in.bin" }
"""
CASE = '[[case]]\nprogram = "scale.asm"\n'


@pytest.fixture
def program(write):
    write("ipu.toml", EXAMPLE)
    return write("scale.asm")


def test_a_project_is_found_from_below_and_its_paths_start_at_it(program, tmp_path):
    project = load_project(tmp_path / "deep" / "er" / "unsaved.asm")
    assert project.diagnostics == ()
    assert (project.isa, project.include) == ("2026.08", (tmp_path / "lib",))
    assert project.ignore["dead-store"].text == "dead-store"
    small, harness = cases_for(program)
    assert (small.cr, small.span.line) == ({2: 0, 3: 0xFFFFFFFF}, 8)
    (y,) = small.expect
    assert (y.name, y.file, y.address, y.rtol) == ("y", tmp_path / "data/y.npy", 0x8000, 1e-6)
    assert small.checked and not harness.checked
    assert (harness.app, harness.folder) == ("my_app:MyApp", tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_any_way_of_saving_gives_the_same_project(program, tmp_path, encoding):
    clean = load_project(program).cases
    (tmp_path / "ipu.toml").write_bytes(EXAMPLE.replace("\n", "\r\n").encode(encoding))
    assert load_project(program).cases == clean


@pytest.mark.parametrize(
    ("text", "place", "message"),
    [
        ('inclde = ["a"]', "inclde", "did you mean `include`?"),
        ("isa = 2026.10", "2026.10", 'write "2026.10" in quotes'),
        ('isa = "2026.09"', '"2026.09"', "it can be 2026.08, 2026.03, 2026.10"),
        ('include = "lib"', '"lib"', "square brackets"),
        ("lint.ignor = []", "ignor", "did you mean `ignore`?"),
        ("define = { when = 2026-01-01 }", "2026-01-01", "put it in quotes"),
        ('[case]\nprogram = "scale.asm"', "case", "write `[[case]]`"),
        ('[[case]]\nname = "a"', "[[case]]", "needs the key `program`"),
        ('[[case]]\nprogam = "a"', "progam", "did you mean `program`?"),
        ('[[case]]\nprogram = "scael.asm"', '"scael.asm"', "did you mean `scale.asm`?"),
        (CASE + CASE, "[[case]]", "already has a case `default`, on line 1"),
        (CASE + 'mode = "fp23"', '"fp23"', "did you mean `fp32`?"),
        (CASE + 'isa = "2026.08"\nmode = "nx8"', '"nx8"', "no mode `nx8` in revision 2026.08"),
        (CASE + "options.elu_alfa = 1", "1", "did you mean `elu_alpha`?"),
        (CASE + "cr = { 16 = 1 }", "16", "numbered 0 to 15"),
        (CASE + "cr = { 2 = 1, cr2 = 1 }", "cr2", "given twice"),
        (CASE + "lr = { 2 = 1.5 }", "1.5", "`lr.2` must be an integer"),
        (CASE + "lr = { 2 = 0x100000000 }", "0x100000000", "to 4294967295"),
        ('isa = "2026.08"\n' + CASE + "cr = { cr1 = 5 }", "5", "cr1 is fixed at 1"),
        (CASE + "args = { a = 1 }", "args", "name one with `app`"),
        (CASE + 'load = [{ file = "x" }]', '{ file = "x" }', "needs the key `address`"),
        (CASE + '[[case.load]]\nfile = "x"\nadress = 0', "adress", "did you mean `address`?"),
        (CASE + 'load = [{ file = "x", address = 5, format = "e4" }]', "address", "start of a row"),
        (CASE + 'expect = [{ file = "x", address = 0, ulps = 1 }]', "ulps", "needs an NX8"),
        (CASE + 'mode = "fp32"\nload = [{file="x", address=0, format="e4"}]', '"fp32"', "NX8"),
        ('include = ["lib\\new"]', '"lib\\new"', "write the path with `/`"),
        ('include = ["C:\\Users"]', 'sers"]', "write the path with `/`"),
        ("isa = \u201c2026.08\u201d", "\u201c2026.08\u201d", "curly quote"),
        ("a = 1\na = 2", "a = 2", "set twice"),
        ("include = [", "include = [", "not valid TOML"),
    ],
)
def test_a_mistake_is_reported_once_at_its_place(write, text, place, message):
    write("scale.asm")
    (found,) = load_project(write("ipu.toml", text)).diagnostics
    assert (found.code, found.span.text) == ("config", place)
    assert message in found.message


def test_a_programs_own_revision_decides_which_modes_its_cases_have(write):
    write("scale.asm", "# ipu: isa=2026.10")
    assert not load_project(write("ipu.toml", f'isa = "2026.08"\n{CASE}mode = "nx8"')).diagnostics


def test_a_fixed_cr_is_checked_once_the_revision_is_known(write):
    write("ipu.toml", CASE + "cr = { 0 = 7, 1 = 1 }")
    (case,) = cases_for(write("scale.asm"))
    assert check_case(case, REVISIONS["2026.03"]) == []
    (found,) = check_case(case, REVISIONS["2026.08"])
    assert (found.line, found.span.text) == (3, "7")


def test_cases_of_a_broken_project_are_refused(write):
    write("ipu.toml", CASE + "mod = 1")
    with pytest.raises(DiagnosticError, match=r"ipu\.toml:3:1"):
        cases_for(write("scale.asm"))


def test_cases_under_a_folder_come_from_projects_above_and_below(write, tmp_path):
    write("ipu.toml", '[[case]]\nprogram = "a/one.asm"\n[[case]]\nprogram = "two.asm"')
    write("a/b/ipu.toml", '[[case]]\nprogram = "three.asm"')
    write("a/.hidden/ipu.toml", "broken")
    found = {p: [c.program.stem for c in cases_under(tmp_path / p)] for p in (".", "a", "ipu.toml")}
    assert found == {
        ".": ["one", "two", "three"],
        "a": ["one", "three"],
        "ipu.toml": ["one", "two"],
    }


def test_overrides_merge_into_a_case(program, tmp_path):
    overrides = {
        "mode": None,
        "cr": {"2": "0x40", 4: 7},
        "load": [{"name": "x", "file": "other.npy"}, {"file": Path("w.bin"), "address": "0b1"}],
        "expect": [{"file": "z.npy", "address": 0x8000}],
    }
    case = case_from_mapping(overrides, tmp_path / "cwd", cases_for(program)[0])
    assert (case.name, case.mode, case.cr) == ("small", "fp32", {2: 64, 3: 0xFFFFFFFF, 4: 7})
    assert [(r.name, r.file.relative_to(tmp_path).as_posix(), r.address) for r in case.load] == [
        ("x", "cwd/other.npy", 0),
        ("w", "cwd/w.bin", 1),
    ]
    assert [(r.file.name, r.rtol) for r in case.expect] == [("z.npy", 1e-6)]


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        ({"maxCycles": 5}, "did you mean `max_cycles`?"),
        ({"load": [{"file": "x", "address": "here"}]}, "`load[0].address` must be an integer"),
        ({"isa": "2026.10", "cr": {"0": 1}}, "cr0 is fixed at 0"),
        ({"app": "my_app"}, "`MODULE:CLASS`"),
    ],
)
def test_bad_overrides_are_named(mapping, message):
    with pytest.raises(CaseError, match=re.escape(message)):
        case_from_mapping(mapping, ".")


def test_the_schema_agrees_with_the_parser_and_describes_every_key():
    schema = json.loads(json.dumps(json_schema(), allow_nan=False))
    jsonschema.Draft7Validator.check_schema(schema)
    validator = jsonschema.Draft7Validator(schema)
    validator.validate(tomllib.loads(EXAMPLE))
    for mistake in ("cr = { 16 = 1 }", "mod = 1", "load = [{ address = 0 }]"):
        assert not validator.is_valid(tomllib.loads(CASE + mistake))

    def keys(node):
        for name, child in node.get("items", node).get("properties", {}).items():
            yield name, child
            yield from keys(child)

    described = {name: child.get("description") for name, child in keys(schema)}
    assert all(described.values()) and described.keys() > CASE_KEYS.keys()
    manual = (ROOT / "docs/configuration.md").read_text(encoding="utf-8")
    assert [name for name in described if not re.search(rf"[`\[.]{name}[`\].]", manual)] == []


def test_keys_are_found_past_text_that_looks_like_keys():
    text = (
        'a = """\n[[b]]\nk = \\""" """"\n'
        "c = '''k = ]'''' # k = 1\n"
        '[[ b ]]\n[[b]]\n[[b . "c\\u0064"]]\n'
        "k = [ # ]\n 1979-05-27 07:32:00 , { 'x.y'.z = [[], ['#']] },\n]"
    )
    spans = TomlDocument.load(Path("t.toml"), lambda path: Source(text, path)).spans
    assert spans["b", 1, "cd", 0, "k", 0][1].text == "1979-05-27 07:32:00"
    assert spans["b", 1, "cd", 0, "k", 1, "x.y", "z", 1, 0][1].text == "'#'"


def test_no_damage_to_a_project_raises(program):
    rng = random.Random(1)
    for _ in range(400):
        start = rng.randrange(len(EXAMPLE))
        patch = rng.choice(["", "[", "}", '"', "=", ".", "\n", "1", "#", "[]", "{}", "\\", "\0"])
        text = EXAMPLE[:start] + patch + EXAMPLE[start + rng.randrange(8) :]
        project = load_project(program, lambda path, text=text: Source(text, path))
        assert all(0 <= d.span.start <= d.span.end <= len(text) for d in project.diagnostics)


def test_reading_configuration_needs_no_numpy():
    code = "import sys, ipu_lang.project; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
