"""Makes a pytest test of each case, and offers the fixture `run_kernel`.

Every pytest run on the machine loads this module, so it imports the rest only when it is needed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import pytest

import ipu_emu  # noqa: F401 - light, and it joins our `ipu_apps` to that of the tests

if TYPE_CHECKING:
    from ipu_cli.kernel_runs import KernelRun
    from ipu_lang.project import Case


def pytest_addoption(parser: pytest.Parser) -> None:
    help = "Collect the cases of ipu.toml and kernel.toml files."
    parser.addini("ipu_cases", help, type="bool", default=True)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> CaseFile | None:
    if file_path.name in ("ipu.toml", "kernel.toml") and parent.config.getini("ipu_cases"):
        return CaseFile.from_parent(parent, path=file_path)
    return None


class CaseFile(pytest.File):
    def collect(self) -> Iterator[CaseItem]:
        from ipu_cli.mistakes import MISTAKES, describe
        from ipu_lang.project import cases_under

        try:
            cases = cases_under(self.path)
        except MISTAKES as error:
            raise self.CollectError(click.unstyle(describe(error))) from None
        for case in cases:
            assert case.program
            yield CaseItem.from_parent(self, name=f"{case.program.name}-{case.name}", case=case)


class CaseItem(pytest.Item):
    def __init__(self, *, case: Case, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.case = case

    def runtest(self) -> None:
        from ipu_cli.testing import try_case

        result = try_case(self.case)
        self.add_report_section("call", "stdout", result.output)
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
    from ipu_cli.kernel_runs import run_on_arrays

    return partial(run_on_arrays, request.path.parent, tmp_path)
