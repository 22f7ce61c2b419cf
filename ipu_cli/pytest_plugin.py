"""Makes a pytest test of each case, and offers the fixture `run_kernel`.

Every pytest run on the machine loads this module, so it imports the rest only when it is needed.
"""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import pytest

import ipu_emu  # noqa: F401 - light, and it joins our `ipu_apps` to that of the tests

if TYPE_CHECKING:
    from ipu_cli.testing.run_kernel import KernelRun
    from ipu_lang.project import Case


def pytest_addoption(parser: pytest.Parser) -> None:
    help = "Collect the cases of ipu.toml and kernel.toml files."
    parser.addini("ipu_cases", help, type="bool", default=True)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> CaseFile | None:
    if file_path.name not in ("ipu.toml", "kernel.toml") or not parent.config.getini("ipu_cases"):
        return None
    from ipu_lang.project.recognition import is_ours

    if parent.session.isinitpath(file_path) or is_ours(file_path):
        return CaseFile.from_parent(parent, path=file_path)
    return None


class CaseFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        from ipu_cli.testing.runner import collect

        cases, broken = collect([self.path])
        if broken:
            message = "\n\n".join(click.unstyle(result.message) for result in broken)
            yield BrokenFile.from_parent(self, name="configuration", message=message)
        for name, case in zip(_unique_names(cases, self.path.parent), cases, strict=True):
            yield CaseItem.from_parent(self, name=name, case=case)


def _unique_names(cases: Sequence[Case], folder: Path) -> Iterator[str]:
    """Name each case `FILE-CASE`. Where that clashes, add the file's folder, and then a number."""
    programs = [case.program or folder for case in cases]
    short = [f"{program.name}-{case.name}" for program, case in zip(programs, cases, strict=True)]
    counts = Counter(short)
    taken = {name for name in short if counts[name] == 1}
    for program, name in zip(programs, short, strict=True):
        if counts[name] == 1:
            yield name
            continue
        parent = os.path.relpath(program.parent, folder) if program.anchor == folder.anchor else ""
        stem = name if parent in ("", ".") else f"{Path(parent).as_posix()}/{name}"
        numbered = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
        unique = next(candidate for candidate in numbered if candidate not in taken)
        taken.add(unique)
        yield unique


class BrokenFile(pytest.Item):
    """A file whose cases cannot be read. An error in collection would stop every other test."""

    def __init__(self, *, message: str, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.message = message

    def setup(self) -> None:
        pytest.fail(self.message, pytrace=False)

    def runtest(self) -> None:
        """Do nothing, as `setup` has failed."""

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.path.name


class CaseItem(pytest.Item):
    def __init__(self, *, case: Case, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.case = case

    def runtest(self) -> None:
        from ipu_cli.testing.runner import try_case

        result = try_case(self.case)
        self.add_report_section("call", "stdout", result.output)
        for warning in result.warnings:
            self.warn(UserWarning(warning))
        if result.is_failure:
            pytest.fail(click.unstyle(result.message), pytrace=False)
        if result.status == "unchecked":
            pytest.skip(result.message)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self.case.span.line - 1 if self.case.span else 0, self.name


@pytest.fixture
def run_kernel(request: pytest.FixtureRequest, tmp_path: Path) -> Callable[..., KernelRun]:
    """Run a kernel on arrays: `run_kernel("k.asm", load={"x": x}, cr={2: 4}).read("y")`.

    It takes a program, whose path starts at the test's folder, a `case`, and the keys of a case.
    """
    from ipu_cli.testing.run_kernel import run_on_arrays

    return partial(run_on_arrays, request.path.parent, tmp_path)
