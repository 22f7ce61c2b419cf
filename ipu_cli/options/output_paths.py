"""Validation of output paths, before a long run starts."""

from __future__ import annotations

import errno
import os
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from ipu_cli.errors import USER_ERRORS
from ipu_lang.input_files import record_inputs
from ipu_lang.loader import load_program
from ipu_lang.output_guard import ASSEMBLY, OutputError, check_output, declare_output
from ipu_lang.paths import same_file
from ipu_lang.project import Case
from ipu_lang.project.ipu_toml import load_project


def check_outputs(
    outputs: Iterable[Path | None], inputs: Collection[Path], *, are_sources: bool = False
) -> None:
    """Check outputs now, and again when they are written. Raises `OSError`.

    None stands for an option that is not given.
    """
    given = [output for output in outputs if output]
    record_inputs(inputs if given else ())
    may_replace = ASSEMBLY if are_sources else ()
    earlier: list[Path] = []
    for output in given:
        if output.is_dir() or not output.parent.is_dir():
            code = errno.EISDIR if output.is_dir() else errno.ENOENT
            raise OSError(code, os.strerror(code), os.fspath(output))
        if output.exists() and not output.is_file():
            continue  # a device or a pipe can take several outputs
        declare_output(output, may_replace)
        check_output(output, may_replace)
        if any(same_file(output, file) for file in earlier):
            raise OutputError(output, "is named for two outputs")
        earlier.append(output)


def check_test_outputs(cases: Sequence[Case], junit: Path | None, update: bool) -> None:
    """Protect the inputs of all cases of these cases' projects, whether they will run or not."""
    if not (junit or update):
        return
    folders = {case.folder for case in cases if case.folder}
    declared = [*cases, *(case for folder in folders for case in load_project(folder).cases)]
    every = {(case.program, case.name): case for case in declared}.values()
    for case in every:
        record_inputs(file for file in (case.program, *(r.file for r in case.load)) if file)
    if update or (junit and junit.is_file() and not _is_report(junit)):
        for case in every:  # only rendering finds the includes
            assert case.program
            with suppress(*USER_ERRORS):
                load_program(case.program, case=case, optimize=False)
    if junit and any(same_file(junit, file) for case in every for file in _named_files(case)):
        raise OutputError(junit, "is an input, and would be overwritten")
    check_outputs([junit], ())


def _named_files(case: Case) -> list[Path]:
    """List the harness's arguments too, since it may read them in another process."""
    texts = (value for value in case.args.values() if isinstance(value, str))
    return [*case.files, *((case.folder or Path()) / text for text in texts)]


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return b"<testsuites" in file.read(200)
