"""The examples on each rule's page do what the page says."""

import pytest

import ipu_lang
from ipu_lang.lints import RULES, TOPICS
from ipu_lang.lints.optimizer_warnings import NOT_OPTIMIZED
from ipu_lang.lints.runtime_checks import RUN_TIME_CHECKS
from ipu_lang.lints.table_audit import TABLE_AUDIT
from tests.annotated import clean

STATIC = {
    code: topic
    for code, topic in TOPICS.items()
    if code not in (*RUN_TIME_CHECKS, NOT_OPTIMIZED.code, TABLE_AUDIT.code)
}


@pytest.mark.parametrize("topic", STATIC.values(), ids=list(STATIC))
def test_the_example_gets_this_diagnostic_alone(topic):
    found = ipu_lang.check(clean(topic.example))
    assert {(d.code, d.severity) for d in found} == {(topic.code, topic.severity)}


@pytest.mark.parametrize("topic", TOPICS.values(), ids=list(TOPICS))
def test_the_corrected_example_is_clean(topic):
    assert ipu_lang.check(clean(topic.corrected)) == []


@pytest.mark.parametrize("rule", RULES.values(), ids=list(RULES))
def test_what_a_lint_finds_still_assembles(rule):
    assert ipu_lang.assemble(clean(rule.example)).binary
