"""`ipu test`."""

from __future__ import annotations

import json
import os
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, get_args

import click

from ipu_cli.errors import WRONG_PROGRAM
from ipu_cli.options.common import (
    OUTPUT,
    check_option,
    engine_option,
    hooks_option,
    optimize_option,
    scramble_option,
)
from ipu_cli.options.output_paths import check_test_outputs
from ipu_cli.output import report
from ipu_cli.testing.runner import CaseResult, Status, Trial, collect, try_case, updating
from ipu_lang.diagnostics import counted
from ipu_lang.files import write_whole
from ipu_lang.project import Case
from ipu_lang.project.case_lookup import cases_named

_COLOURS = {"passed": "green", "failed": "red", "error": "red"}


@click.command("test")
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option(
    "-k",
    "words",
    metavar="TEXT",
    multiple=True,
    help="Only the cases that have this text in `PROGRAM::NAME`, in any letter case.",
)
@click.option("--case", "names", metavar="NAME", multiple=True, help="Only the cases of this name.")
@click.option(
    "-j",
    "--jobs",
    type=click.IntRange(min=1),
    metavar="N",
    help="Run this many cases at once. Default: one for each processor.",
)
@engine_option
@check_option
@optimize_option
@hooks_option
@scramble_option
@click.option("--update", is_flag=True, help="Write each golden file that is missing or differs.")
@click.option("--junit", "junit_path", type=OUTPUT, help="Also write the results as JUnit XML.")
@click.option("--json", "as_json", is_flag=True, help="Print the results as a JSON list.")
def command(
    paths: Sequence[Path],
    words: Sequence[str],
    names: Sequence[str],
    jobs: int | None,
    engine: str,
    check: bool,
    optimize: bool | None,
    hooks: bool | None,
    scramble: bool | None,
    update: bool,
    junit_path: Path | None,
    as_json: bool,
) -> None:
    """Run the cases of ipu.toml and kernel.toml files as tests.

    Each of PATHS is a folder, a program or one of those files; the default is this folder. A case
    that expects nothing is `unchecked`. The exit status is 1 if any case fails, or if there is none
    that checks anything.
    """
    started, paths = time.perf_counter(), paths or [Path()]
    where = ", ".join(report.short_path(path) for path in paths)
    cases, broken = collect(paths)
    if not broken:  # or the name may be in a file that could not be read
        cases_named(names, cases, where)
    chosen = _chosen(cases, words, names)
    switches = {"optimize": optimize, "hooks": hooks, "scramble": scramble}
    given: dict[str, Any] = {name: value for name, value in switches.items() if value is not None}
    chosen = [replace(case, **given) for case in chosen]
    check_test_outputs(cases, junit_path, update)
    results = []
    warned = set[str]()
    if update:
        coming = updating(chosen, engine, check)
    else:
        coming = _results(partial(try_case, engine=engine, check=check), chosen, jobs)
    for result in chain(broken, coming):
        results.append(result)
        for warning in result.warnings:
            if warning not in warned:  # cases often share a file
                warned.add(warning)
                report.echo(warning + "\n", err=True)
        if not as_json:
            report.echo(_line(result))
    if as_json:
        click.echo(json.dumps([_as_json(result) for result in results]))
    elif results:
        _summarise(results, time.perf_counter() - started)
    if junit_path:
        from ipu_cli.testing.junit import junit

        write_whole(junit_path, junit(results))
    if all(result.status == "unchecked" for result in results):
        if results:
            problem = "no case checked anything; give one an `expect`"
        elif words:
            problem = f"no case in {where} matches -k"
        else:
            problem = f"there is no case in {where}; add a `[[case]]` to ipu.toml"
        report.echo(report.heading("error", problem), err=True)
    elif not any(result.is_failure for result in results):
        return
    click.get_current_context().exit(WRONG_PROGRAM)


def _chosen(cases: Sequence[Case], words: Sequence[str], names: Sequence[str]) -> list[Case]:
    def is_chosen(case: Case) -> bool:
        assert case.program
        title = f"{case.program.name}::{case.name}".casefold()
        has_word = not words or any(word.casefold() in title for word in words)
        return has_word and (not names or case.name in names)

    return list(filter(is_chosen, cases))


def _results(trial: Trial, chosen: Sequence[Case], jobs: int | None) -> Iterator[CaseResult]:
    jobs = min(jobs or _processors(), len(chosen))
    if jobs <= 1:
        return map(trial, chosen)
    from ipu_cli.testing.workers import in_parallel

    return in_parallel(trial, chosen, jobs)


def _processors() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def _title(result: CaseResult) -> str:
    name = report.printable(result.name)
    return report.short_path(result.program) + (name and f"::{name}")


def _line(result: CaseResult) -> str:
    status = click.style(f"{result.status:<9}", _COLOURS.get(result.status, "yellow"))
    cycles = "" if result.cycles is None else f" ({counted(result.cycles, 'cycle')})"
    remark = f"  {result.message}" if result.message and not result.is_failure else ""
    return f"{status} {_title(result)}{cycles}{remark}"


def _summarise(results: Sequence[CaseResult], seconds: float) -> None:
    failures: dict[tuple[str, str], list[str]] = {}  # one typo breaks every case of its program
    for result in results:
        if result.is_failure:
            heading = click.style(f"---- {_title(result)}", bold=True)
            failures.setdefault((result.message, result.output), []).append(heading)
    for (message, output), headings in failures.items():
        report.echo("\n".join(["", *headings, message]))
        if output:
            report.echo(f"its harness printed:\n{output.rstrip()}")
    counts = Counter(result.status for result in results)
    totals = (
        counted(counts[status], status) if status == "error" else f"{counts[status]} {status}"
        for status in get_args(Status)
        if counts[status]
    )
    report.echo(f"\n{', '.join(totals)} in {seconds:.1f} s")


def _as_json(result: CaseResult) -> dict[str, object]:
    return vars(result) | {"program": str(result.program), "message": click.unstyle(result.message)}
