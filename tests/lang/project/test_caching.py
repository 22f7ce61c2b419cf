"""Configuration is parsed once for each text, and is never stale."""

import os

from ipu_lang.analysis import analyse
from ipu_lang.project import cases_for, cases_under, load_project
from ipu_lang.project.toml_file import TomlDocument
from ipu_lang.source import Source
from tests.links import symlink

CASE = '[[case]]\nname = "one"\nprogram = "k.asm"\n'


def test_each_file_is_parsed_once(write, tmp_path, monkeypatch):
    names = [f"k{number}" for number in range(20)]
    write("ipu.toml", "".join(CASE.replace("k.asm", f"f/{n}/{n}.asm") for n in names))
    write("f/registry.toml", "".join(f'[[kernel]]\nname = "v"\ntemplate = "{n}"\n' for n in names))
    for name in names:
        write(f"f/{name}/kernel.toml", '[kernel]\nformats = ["fp32"]')
    programs = [write(f"f/{name}/{name}.asm", "HALT;;") for name in names]
    parsed, load = [], TomlDocument.load
    monkeypatch.setattr(
        TomlDocument, "load", lambda path, *rest: parsed.append(path) or load(path, *rest)
    )
    for program in programs:
        assert [case.name for case in cases_for(program)] == ["one", "default", "v/default"]
        analyse(Source.read(program))
    assert len(parsed) == len(set(parsed)) == 22


def test_an_edit_that_keeps_the_size_and_time_is_seen(write):
    path = write("ipu.toml", CASE)
    before = path.stat()
    assert cases_under(path)[0].name == "one"
    write("ipu.toml", CASE.replace("one", "two"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert cases_under(path)[0].name == "two"


def test_diagnostics_follow_the_programs_on_disk(write):
    path = write("ipu.toml", f'isa = "2026.08"\n{CASE}mode = "nx8"')
    assert {d.severity for d in load_project(path).diagnostics} == {"error", "warning"}
    write("k.asm", "# ipu: isa=2026.10\nHALT;;")
    assert not load_project(path).diagnostics


def test_cases_follow_a_link_that_is_changed(write, tmp_path):
    write("ipu.toml", CASE)
    first, second, link = write("a.asm", ""), write("b.asm", ""), tmp_path / "k.asm"
    for target, other in ((first, second), (second, first)):
        link.unlink(missing_ok=True)
        symlink(link, target)
        assert (len(cases_for(target)), len(cases_for(other))) == (1, 0)


def test_a_template_cannot_change_the_shared_defines(write):
    write("ipu.toml", f"define = {{ a = [] }}\n{CASE}define = {{ b = [] }}")
    program = write("k.asm", "{% set _ = a.append(1) %}{% set _ = b.append(1) %}{{ a + b }}")
    assert [analyse(Source.read(program)).expansion.text for _ in range(2)] == ["[1, 1]"] * 2
