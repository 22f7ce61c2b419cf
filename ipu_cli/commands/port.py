"""`ipu port`."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ipu_cli.options.source_files import SourceFiles
from ipu_cli.output import comparisons, report
from ipu_cli.output.diffs import echo_patch, unified
from ipu_lang.diagnostics import Diagnostic, counted, quoted
from ipu_lang.files import rewrite_all
from ipu_lang.isa import REVISIONS
from ipu_lang.source import Source, Span

if TYPE_CHECKING:
    from ipu_cli.porting import FileResult

_COLOURS = {"checked": "green", "unchecked": "yellow", "needs-work": "red", "up-to-date": None}


@click.command("port")
@click.argument(
    "paths",
    nargs=-1,
    required=True,
    metavar="PATH...",
    type=click.Path(exists=True, path_type=Path),
)
@click.option(
    "--to", "isa", required=True, type=click.Choice(sorted(REVISIONS)), help="The new revision."
)
@click.option("--diff", is_flag=True, help="Change nothing, and print the changes.")
@click.option("--partial", is_flag=True, help="Also write the files that need work.")
@click.option("--json", "as_json", is_flag=True, help="Print the results as a JSON list.")
@click.pass_context
def command(
    context: click.Context,
    paths: tuple[Path, ...],
    isa: str,
    diff: bool,
    partial: bool,
    as_json: bool,
) -> None:
    """Rewrite kernels and their cases for another revision.

    A folder stands for every .asm in and below it. Templates keep their macros, aliases, comments
    and columns. A file is `checked` if each of its cases gives the same outputs before and after,
    and `unchecked` if it has no case, or one that cannot be compared. One that `needs-work` is left
    alone and gives status 1.

    \b
    Examples:
      ipu port kernels --to 2026.10 --diff
      ipu port softmax.asm --to 2026.10
    """
    from ipu_cli.porting import port_files  # `--help` should not wait for NumPy
    from ipu_lang.porting.api import new_texts

    files = SourceFiles(paths, ".asm")
    sources = list(files)
    if status := files.status(is_wrong=False):
        context.exit(status)
    if not sources:
        raise click.UsageError("there is no .asm file to port")
    plan, results = port_files(sources, isa, files.workspace({}).includers)
    if len(plan.without_rules) == len(results):
        raise click.UsageError(results[0].notes[0].message)
    accepted = [r for r in results if r.port and (partial or r.result != "needs-work")]
    texts = new_texts(list({id(r.port): r.port for r in accepted if r.port}.values()))
    if not diff:
        rewrite_all(texts)
    for result in results:
        result.notes = [_as_on_disk(note, {} if diff else texts) for note in result.notes]
    if as_json:
        click.echo(json.dumps([_as_json(result, texts, diff) for result in results]))
    else:
        _print(results, texts, diff)
    context.exit(files.status(is_wrong=any(result.result == "needs-work" for result in results)))


def _as_on_disk(note: Diagnostic, written: Mapping[Source, str]) -> Diagnostic:
    """Move a note to the lines that the user will find in the file."""
    from ipu_lang.porting.layout import relocated

    def moved(span: Span) -> Span:
        known = (replace(s, text=t) for s, t in written.items() if s.path == span.source.path)
        path = span.source.path
        return relocated(span, next(known, None) or Source.read(path)) if path else span

    related = tuple(replace(place, span=moved(place.span)) for place in note.related)
    return replace(note, span=moved(note.span), related=related)


def _print(results: list[FileResult], texts: Mapping[Source, str], diff: bool) -> None:
    """With `--diff`, standard output holds the patch alone."""
    for source, text in texts.items() if diff else ():
        echo_patch(source, text, report.short_path(source.name))
    for result in results:
        report.show(result.notes)
    for result in results:
        report.echo("\n".join(_lines(result)), err=diff)
    counts = Counter[str](result.result for result in results)
    summary = ", ".join(f"{counts[name]} {name}" for name in _COLOURS if counts[name])
    outcome = "would change" if diff else "changed"
    report.echo(f"{summary}; {counted(len(texts), 'file')} {outcome}", err=True)


def _lines(result: FileResult) -> Iterator[str]:
    from ipu_lang.porting.cases import cr_text

    parts = [click.style(f"{result.result:<10}", _COLOURS[result.result])]
    parts.append(report.short_path(result.source.name))
    compared = [check.comparison for check in result.checks if check.comparison]
    cycles = [each.cycles for each in compared if each.agrees and each.cycles]
    if cycles and result.result != "needs-work":
        before, after = map(sum, zip(*cycles, strict=True))
        parts.append(f"({counted(len(cycles), 'case')} the same, {before:,} -> {after:,} cycles)")
    yield " ".join(parts) + (f": {report.printable(result.reason)}" if result.reason else "")
    program = result.program
    if program is None or result.result == "needs-work":
        return
    for case in (case for case in program.cases if case.app):
        crs = program.changed_crs[case.name]
        if values := ", ".join(f"cr{cr} = {cr_text(value)}" for cr, value in crs.items()):
            yield f"  {quoted(case.app or '')} must set {values}; until then its case does"
    if program.lacks_values:
        yield from (f"  the host must put in {content}" for content in program.contents)


def _as_json(result: FileResult, texts: Mapping[Source, str], diff: bool) -> dict[str, object]:
    source, program = result.source, result.program
    checks = {check.case.name: check for check in result.checks}
    cases = []
    for case in program.cases if program else ():
        check = checks.get(case.name)
        entry: dict[str, object] = {"case": case.name, "verdict": "unchecked", "cycles": None}
        entry["detail"] = check.obstacle if check else ""
        if check and check.comparison:
            entry = comparisons.as_json(case.name, check.comparison)
        cases.append(entry | {"cr": program.changed_crs.get(case.name, {}) if program else {}})
    name = report.short_path(source.name)
    return {
        "file": source.name,
        "result": result.result,
        "reason": result.reason or None,
        "written": source in texts and not diff,
        "cases": cases,
        "registers": program.contents if program else [],
        "notes": [report.as_json(note) for note in result.notes],
        "diff": unified(source, texts[source], name) if diff and source in texts else None,
    }
