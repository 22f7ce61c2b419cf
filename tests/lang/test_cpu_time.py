"""Time in which the thread does not run, as after Ctrl-Z, counts against no limit."""

import time

from ipu_lang.analysis import analyse
from ipu_lang.source import Source
from ipu_lang.templates import error_recovery, sandbox


def analyse_with_a_pause(text, folder):
    def read(path):
        if path.name == "slow.inc":
            time.sleep(0.4)
        return Source.read(path)

    (folder / "slow.inc").write_text("{% for i in range(3) %}INC lr0 {{ i }};;{% endfor %}")
    return analyse(Source.of("{% include 'slow.inc' %}" + text, folder / "k.asm"), read=read)


def test_a_pause_does_not_fail_a_valid_template(monkeypatch, tmp_path):
    monkeypatch.setattr(sandbox, "MAX_SECONDS", 0.3)
    assert analyse_with_a_pause("BKPT;;", tmp_path).diagnostics == ()


def test_a_pause_does_not_hide_later_errors(monkeypatch, tmp_path):
    monkeypatch.setattr(error_recovery, "_PATIENCE", 0.3)
    found = analyse_with_a_pause("{{ 1 // 0 }}\n{{ 2 // 0 }} BKPT;;", tmp_path).diagnostics
    assert [d.line for d in found] == [1, 2]
