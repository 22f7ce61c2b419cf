"""Letting an application's `IpuApp` set the machine up and run it."""

from __future__ import annotations

import importlib
import sys
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from importlib.machinery import PathFinder
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any

from ipu_emu import driver
from ipu_emu.cases.job import Job, set_up
from ipu_emu.ipu import EmulatorError
from ipu_emu.machine import Machine
from ipu_emu.stops import Stop
from ipu_lang.diagnostics import Diagnostic, DiagnosticError, Related, did_you_mean, quoted
from ipu_lang.project import Case
from ipu_lang.source import NOWHERE, Source, Span

_CALLS_SHOWN = 12
_LIBRARIES = {"ipu_emu", "ipu_lang", "ipu_graph", "ipu_cli", "numpy", *sys.stdlib_module_names}


def run_app(job: Job, engine: str = "auto") -> None:
    """Run a case's harness, in the case's folder and under whichever driver is installed.

    What else the case sets is laid over the harness's set-up. A fault raises `EmulatorError`, and
    any other exception of the harness becomes a `DiagnosticError`.
    """
    case, outer, runs = job.case, driver.current() or Machine.run, 0
    ours: list[Exception] = []

    def drive(machine: Machine, max_cycles: int) -> Stop:
        nonlocal runs
        runs += 1
        machine.engine = engine
        if machine.program == job.program:
            machine.load(job.program, overlay=True)  # this one knows its source lines
        try:
            if runs == 1:
                set_up(machine, case)
            return outer(machine, max_cycles)
        except Exception as error:
            ours.append(error)
            raise

    folder = case.folder or Path.cwd()
    with _binary(job) as binary, importing_from(folder), chdir(folder), driver.installed(drive):
        try:
            app = _app_class(case)(**{"inst_path": binary, **case.args})
            app.run(max_cycles=job.max_cycles)
        except (EmulatorError, DiagnosticError):
            raise
        except (Exception, SystemExit) as error:
            if error in ours:
                raise
            raise DiagnosticError([_failure("harness", error, _setting(case))]) from error
    if not runs:
        raise _refusal(case, f"`{case.app}` did not run the program")


@contextmanager
def importing_from(folder: Path) -> Iterator[None]:
    """Put a folder, and its `src`, first on the module path, and forget their modules afterwards.

    Cases in two folders may well both have an `app.py`.
    """
    roots, known = [folder, folder / "src"], set(sys.modules)
    sys.path[:0] = map(str, roots)
    importlib.invalidate_caches()
    try:
        yield
    finally:
        for root in roots:
            with suppress(ValueError):
                sys.path.remove(str(root))
        for name in sys.modules.keys() - known:
            file, top = getattr(sys.modules[name], "__file__", None), name.partition(".")[0]
            homes = (root / part for root in roots for part in (top, f"{top}.py"))
            if file and any(Path(file).is_relative_to(home) for home in homes):
                del sys.modules[name]


@contextmanager
def _binary(job: Job) -> Iterator[Path]:
    """A harness takes a path, and would not assemble a source with the case's variables."""
    assert job.case.program
    with tempfile.TemporaryDirectory(prefix="ipu-") as folder:
        Path(folder, "ipu.toml").write_text(f'isa = "{job.program.isa}"\n', encoding="utf-8")
        path = Path(folder, job.case.program.name).with_suffix(".bin")
        path.write_bytes(job.program.binary)
        yield path


def _app_class(case: Case) -> Any:
    assert case.app
    name, _, attribute = case.app.partition(":")
    name = name.removesuffix(".py").replace("/", ".").strip(".")
    try:
        module = _import_nearest(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        remedy = f"it is looked for in {case.folder}, then on Python's path"
        raise _refusal(case, f"there is no module {quoted(name)}", remedy) from None
    if not hasattr(getattr(module, attribute, None), "run"):
        classes = (n for n, value in vars(module).items() if isinstance(value, type))
        problem = f"{quoted(name)} has no application class {quoted(attribute)}"
        raise _refusal(case, problem, did_you_mean(attribute, set(classes) - {attribute}))
    return getattr(module, attribute)


def _import_nearest(name: str) -> ModuleType:
    """The module that is first on the path now, even if another of its name has been imported."""
    package, _, leaf = name.rpartition(".")
    if (held := sys.modules.get(name)) is None or name == "__main__":
        return importlib.import_module(name)
    parent = sys.modules.get(package)
    nearest = PathFinder.find_spec(name, getattr(parent, "__path__", None))
    if nearest is None or nearest.origin == getattr(held, "__file__", None):
        return held
    del sys.modules[name]
    try:
        return importlib.import_module(name)
    finally:
        sys.modules[name] = held
        if parent:
            setattr(parent, leaf, held)


def _refusal(case: Case, problem: str, remedy: str = "") -> DiagnosticError:
    return DiagnosticError([Diagnostic("harness", problem, _setting(case), remedy)])


def _setting(case: Case) -> Span:
    return case.places["app",].value if ("app",) in case.places else NOWHERE


@contextmanager
def blaming_python() -> Iterator[None]:
    """Turn an exception of a user's script into a `DiagnosticError`."""
    try:
        yield
    except (DiagnosticError, BrokenPipeError):
        raise
    except Exception as error:
        raise DiagnosticError([_failure("python", error, NOWHERE)]) from error


def _failure(code: str, error: BaseException, fallback: Span) -> Diagnostic:
    """The exception, at the last line of the user's own code that it passed."""
    remedy = ""
    if isinstance(error, AttributeError) and hasattr(error.obj, "inst_path"):
        remedy = f"if `{error.name}` is an argument, give it with `--arg` or in the case's `args`"
    span, *callers = list(islice(_own_lines(error), _CALLS_SHOWN)) or [fallback]
    related = tuple(Related(caller, "called", expansion=True) for caller in callers)
    return Diagnostic(code, f"{type(error).__name__}: {error}", span, remedy, related=related)


def _own_lines(error: BaseException) -> Iterator[Span]:
    """The lines of a traceback that are not those of a library, the innermost first."""
    places = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if (name := frame.f_globals.get("__name__", "")).partition(".")[0] not in _LIBRARIES
        and name != "ipu_apps.base"
    ]
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        places.append((error.filename, error.lineno))
    for file, number in reversed(places):
        with suppress(OSError):
            line = Source.read(file).line_span(number)
            yield line.source.span(line.end - len(line.text.lstrip()), line.end)
