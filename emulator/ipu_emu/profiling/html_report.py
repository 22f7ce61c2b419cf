"""The profile as one HTML page, which runs no script and fetches nothing."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby

from jinja2 import Environment, PackageLoader, StrictUndefined

from ipu_emu.profiling import number_format
from ipu_emu.profiling.axis import Axis
from ipu_emu.profiling.model import WORK, Line
from ipu_emu.profiling.precision.sites import decibels
from ipu_emu.profiling.report import Report
from ipu_lang.binary.disassembler import operation_text
from ipu_lang.diagnostics import counted
from ipu_lang.isa import Revision
from ipu_lang.source import Source
from ipu_lang.source_tree.statements import Statements
from ipu_lang.source_tree.tree import SourceTree

Token = tuple[str, str]
"""A CSS class, or nothing, and text."""


def page(reports: Sequence[Report], problems: Sequence[str] = ()) -> str:
    """`problems` tell the reader that the run did not end as it should have."""
    environment = Environment(
        loader=PackageLoader("ipu_emu.profiling"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "grouped": "{:,}".format,
        "hex": hex,
        "percent": number_format.percent,
        "size": number_format.size,
        "counted": counted,
        "decibels": decibels,
    }
    return environment.get_template("page.html").render(
        reports=reports,
        profiles=[report.profile for report in reports],
        problems=problems,
        work_names=WORK,
        axis_over=Axis.over,
        mean=number_format.mean,
        highlighted=_highlighted,
        operation_text=operation_text,
    )


def _highlighted(source: Source, revision: Revision) -> Iterator[tuple[Line, list[Token]]]:
    tree = SourceTree(source)
    classes = [""] * len(source.text)
    for name, spans in (
        ("mnemonic", [s.mnemonic for s in Statements(tree, revision) if s.instruction]),
        ("label", tree.labels),
        ("tag", [tag.span for tag in tree.tags]),
        ("comment", [*tree.comments, *(tag.span for tag in tree.tags if tag.kind == "comment")]),
    ):
        for span in spans:
            classes[span.start : span.end] = [name] * (span.end - span.start)
    for number in range(1, source.text.removesuffix("\n").count("\n") + 2):
        span = source.line_span(number)
        runs = groupby(range(span.start, span.end), key=classes.__getitem__)
        tokens = [(name, "".join(source.text[at] for at in run)) for name, run in runs]
        yield Line(source, number), tokens
