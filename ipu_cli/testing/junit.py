"""Results in the JUnit XML format, which CI servers read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import click

from ipu_cli.output import report
from ipu_cli.testing.runner import CaseResult

_TAGS = {"failed": "failure", "error": "error", "unchecked": "skipped", "updated": "skipped"}


def junit(results: Sequence[CaseResult]) -> bytes:
    tags = Counter(_TAGS.get(result.status) for result in results)
    totals = {
        "tests": str(len(results)),
        "failures": str(tags["failure"]),
        "errors": str(tags["error"]),
        "skipped": str(tags["skipped"]),
        "time": f"{sum(result.seconds for result in results):.3f}",
    }
    root = Element("testsuites", totals)
    SubElement(root, "testsuite", totals, name="ipu").extend([_testcase(r) for r in results])
    indent(root)
    document: bytes = tostring(root, "utf-8", xml_declaration=True)
    return document + b"\n"


def _testcase(result: CaseResult) -> Element:
    program, name = report.short_path(result.program), report.printable(result.name)
    case = Element(
        "testcase", classname=program, name=name or program, time=f"{result.seconds:.3f}"
    )
    if tag := _TAGS.get(result.status):
        text = click.unstyle(result.message)
        SubElement(case, tag, message=text.partition("\n")[0]).text = text
    if result.output:
        SubElement(case, "system-out").text = result.output
    return case
