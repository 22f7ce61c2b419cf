"""The examples on each rule's page do what the page says."""

import re
from pathlib import Path

import pytest

import ipu_lang
from ipu_lang.editor.diagnostics import FADED
from ipu_lang.lints import RULES, TOPICS
from ipu_lang.lints.optimizer_warnings import NOT_OPTIMIZED
from ipu_lang.lints.runtime_checks import RUN_TIME_CHECKS
from ipu_lang.lints.table_audit import TABLE_AUDIT
from tests.annotated import clean

WITH_EXAMPLES = {code: topic for code, topic in TOPICS.items() if topic.example}
STATIC = {
    code: topic
    for code, topic in WITH_EXAMPLES.items()
    if code not in (*RUN_TIME_CHECKS, NOT_OPTIMIZED.code, TABLE_AUDIT.code)
}


@pytest.mark.parametrize("topic", STATIC.values(), ids=list(STATIC))
def test_the_example_gets_this_diagnostic_alone(topic):
    found = ipu_lang.check(clean(topic.example))
    assert {(d.code, d.severity) for d in found} == {(topic.code, topic.severity)}


@pytest.mark.parametrize("topic", WITH_EXAMPLES.values(), ids=list(WITH_EXAMPLES))
def test_the_corrected_example_is_clean(topic):
    assert ipu_lang.check(clean(topic.corrected)) == []


@pytest.mark.parametrize("rule", RULES.values(), ids=list(RULES))
def test_what_a_lint_finds_still_assembles(rule):
    assert ipu_lang.assemble(clean(rule.example)).binary


def test_every_code_that_a_command_prints_has_a_page():
    root = Path(ipu_lang.__file__).parent.parent
    files = (
        f for folder in ("ipu_lang", "ipu_cli", "emulator") for f in (root / folder).rglob("*.py")
    )
    pattern = re.compile(
        r'(?:\b(?:Diagnostic|Hazard|blamed)\(\s*|(?:CODE|UNAVAILABLE) = )"([a-z-]+)"'
    )
    codes = {code for file in files for code in pattern.findall(file.read_text("utf-8"))}
    assert {"hook", "unavailable", "xmem-range"} <= codes
    assert codes - FADED <= TOPICS.keys()
