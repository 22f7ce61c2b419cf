import errno
import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

import ipu_cli
import ipu_lang
from ipu_emu.core.machine import Machine
from ipu_emu.core.stops import NO_STOPS, Stops
from ipu_emu.engines import disk_cache, tiering
from ipu_emu.engines.llvm import jit, manifest, object_files
from ipu_lang.isa import REVISIONS

SCRIPT = """
import ipu_emu, ipu_lang
from ipu_emu.engines.llvm import object_files

compiled, compile = [], object_files._compile
object_files._compile = lambda *arguments: compiled.append(1) or compile(*arguments)
program = ipu_lang.assemble(
    "LD.MULT r0 lr0 cr0;; top: INC lr1 1; MULT.VE lr0 cr1 0 lr0 cr15.L cr2.L; ACC.ADD;"
    "ACTIVATE.QUANTIZE identity cr15.L cr2.L cr1 lr0; BLT.S lr1 cr3.L top;; HALT;;"
)
result = ipu_emu.run(
    program, cr={2: 0x0148, 3: 9}, xmem={0: bytes(range(128))}, xmem_meta={0: 130}, engine="native"
)
print(len(compiled), result.state.xmem[128:256].hex())
"""
LOOP = "top: INC lr1 1; MULT.VE lr0 cr1 0 lr0 cr15.L cr2.L; ACC.ADD; B top;; HALT;;"
KEY = disk_cache.key_of("one")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("IPU_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("IPU_CACHE_MB", raising=False)
    return tmp_path / "cache"


def run_at_once(count):
    """Give how many modules each process compiled, and the set of their results."""
    processes = [
        subprocess.Popen(
            [sys.executable, "-c", SCRIPT],
            stdout=subprocess.PIPE,
            env={**os.environ, "PYTHONHASHSEED": "random"},
        )
        for _ in range(count)
    ]
    outputs = [process.communicate()[0].split() for process in processes]
    return [int(compiled) for compiled, _ in outputs], {result for _, result in outputs}


def test_processes_share_the_cache_and_a_later_one_compiles_nothing():
    first, results = run_at_once(3)
    assert 0 < max(first) < len(disk_cache.entries())
    assert len(results) == 1
    assert run_at_once(1) == ([0], results)


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-1], lambda data: b"", lambda data: data[:-1] + b"?", lambda _: b"\x7fELF"],
    ids=["truncated", "empty", "changed", "foreign"],
)
def test_a_damaged_entry_is_not_loaded_and_is_replaced(damage):
    disk_cache.store(KEY, b"code")
    [(path, _)] = disk_cache.entries()
    path.write_bytes(damage(path.read_bytes()))
    assert disk_cache.load(KEY) is None
    disk_cache.store(KEY, b"code")
    assert disk_cache.load(KEY) == b"code"


def test_an_entry_under_another_key_is_not_loaded():
    disk_cache.store(KEY, b"code")
    [(path, _)] = disk_cache.entries()
    path.rename(path.with_stem(other := disk_cache.key_of("two")))
    assert disk_cache.load(other) is None


@pytest.mark.skipif(not hasattr(os, "getuid"), reason="Windows keeps the folder private")
def test_an_entry_of_another_user_is_not_loaded(monkeypatch):
    disk_cache.store(KEY, b"code")
    monkeypatch.setattr(os, "getuid", lambda own=os.getuid(): own + 1)  # noqa: B008
    assert disk_cache.load(KEY) is None


def test_a_folder_that_cannot_be_made_is_no_error(cache):
    cache.write_text("a file")
    disk_cache.store(KEY, b"code")
    assert (disk_cache.load(KEY), disk_cache.entries()) == (None, [])


def test_a_full_disk_leaves_nothing_behind(cache, monkeypatch):
    def full(descriptor, _):
        os.close(descriptor)
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fdopen", full)
    disk_cache.store(KEY, b"code")
    assert list(cache.iterdir()) == []


def test_the_least_recently_used_entries_go_first(monkeypatch):
    monkeypatch.setenv("IPU_CACHE_MB", "1")
    for age, key in enumerate("ba", 1):
        disk_cache.store(key, bytes(400_000))
        os.utime(disk_cache.entries()[0][0], (1000 - age, 1000 - age))
    assert disk_cache.load("a")
    disk_cache.store("c", bytes(400_000))
    assert {path.stem for path, _ in disk_cache.entries()} == {"a", "c"}


def test_the_cache_can_be_switched_off(cache, monkeypatch):
    monkeypatch.setenv("IPU_CACHE_MB", "0")
    disk_cache.store(KEY, b"code")
    assert not cache.exists()
    assert "switched off" in CliRunner().invoke(ipu_cli.main, ["cache"]).output


def test_clearing_removes_only_entries(cache):
    disk_cache.store(KEY, b"code")
    (cache / "notes.txt").write_text("mine")
    shown = CliRunner().invoke(ipu_cli.main, ["cache"]).output
    assert shown == f"{cache}: 1 file, 0.0 MB of at most 200 MB\n"
    assert CliRunner().invoke(ipu_cli.main, ["cache", "--clear"]).exit_code == 0
    assert [path.name for path in cache.iterdir()] == ["notes.txt"]


def test_auto_translates_sooner_what_was_translated_before(monkeypatch):
    monkeypatch.setattr(tiering._Translator, "llvm_is_loaded", True)
    started = []

    def recording(code, addresses):
        started.append(machine.cycles)
        return tiering.compile_with_llvm(code, addresses)

    for _ in range(2):
        tiering.forget_translations()
        machine = Machine(REVISIONS["2026.10"], "nx8")
        machine.load(ipu_lang.assemble(LOOP, "2026.10"))
        machine.set_cr(2, 0x0148)
        with tiering.using_compiler(recording):
            assert machine.run(100_000).reason == "limit"
    first, second = started
    assert second < first


@pytest.fixture
def generated(monkeypatch):
    """Records the regions whose IR is generated."""
    regions, region_of = [], jit.region_of
    monkeypatch.setattr(jit, "region_of", lambda *given: regions.append(1) or region_of(*given))
    monkeypatch.setattr(manifest, "_generator_identity", lambda: "this version")
    monkeypatch.setattr(object_files, "_routines", {})
    return regions


def run_afresh(source=LOOP, stops=NO_STOPS, **setup):
    tiering.forget_translations()
    machine = Machine(REVISIONS["2026.10"], **{"mode": "nx8", "engine": "native", **setup})
    machine.load(ipu_lang.assemble(source, "2026.10"))
    machine.set_cr(2, 0x0148)
    machine.run(10, stops)
    return machine.cycles, bytes(machine.view("r_acc"))


def test_a_program_that_was_translated_before_needs_no_ir(generated):
    assert run_afresh() == run_afresh() == run_afresh(engine="interpreter")
    assert len(generated) == 1


@pytest.mark.parametrize(
    "change",
    [
        {"source": LOOP.replace("ACC.ADD", "ACC.SUB")},
        {"mode": "fp32"},
        {"elu_alpha": 0.5},
        {"stops": Stops(frozenset({1}))},
    ],
    ids=["words", "mode", "options", "hooks"],
)
def test_another_program_or_setup_has_its_own_manifest(generated, change):
    run_afresh()
    assert run_afresh(**change) == run_afresh(**change, engine="interpreter")
    assert len(generated) == 2


def test_another_version_of_the_generator_has_its_own_manifest(generated, monkeypatch):
    run_afresh()
    monkeypatch.setattr(manifest, "_generator_identity", lambda: "the next version")
    run_afresh()
    assert len(generated) == 2


def test_no_manifest_is_used_once_the_sources_are_newer_than_the_running_code(monkeypatch):
    monkeypatch.setattr(ipu_lang.isa, "IMPORT_TIME", float("inf"))
    assert manifest._generator_identity.__wrapped__() is not None
    monkeypatch.setattr(ipu_lang.isa, "IMPORT_TIME", -1)
    assert manifest._generator_identity.__wrapped__() is None


def test_a_manifest_that_has_lost_an_object_file_is_replaced(generated):
    expected = run_afresh()
    for path, _ in disk_cache.entries():
        if not disk_cache.load(path.stem).startswith(b"["):
            path.unlink()
    assert run_afresh() == run_afresh() == expected
    assert len(generated) == 2
