"""Loading and calling hooks, and reporting their failures at their own lines."""

from __future__ import annotations

import importlib
import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from ipu_emu.cases.data_files import Array
from ipu_emu.cases.hooks.plan import SUPPLIED_MODULES
from ipu_emu.user_code.private_imports import PrivateImports
from ipu_emu.user_code.stacks import blamed, is_ours, line_of
from ipu_lang.diagnostics import Diagnostic, DiagnosticError, Related, did_you_mean, quoted
from ipu_lang.paths import files_under, is_file
from ipu_lang.project.hook import UNAVAILABLE, Hook, unavailable
from ipu_lang.project.kernel_toml.checkout import PACKAGE, package_folders
from ipu_lang.project.tensor_layout import Shape
from ipu_lang.records import record
from ipu_lang.source import Span

TORCH_REMEDY = "install it with `pip install 'ipu-tools[torch]'`"

_SUPPLIED_PACKAGES = {name.partition(".")[0] for name in SUPPLIED_MODULES}


class UnavailableError(DiagnosticError):
    """A hook needs a file or a module that is not here."""

    def __init__(self, diagnostic: Diagnostic) -> None:
        super().__init__([diagnostic])
        self.diagnostic = diagnostic


class HookLoader:
    """Loads the hooks of one case. The next case loads them afresh, so an edit takes effect."""

    def __init__(self, folder: Path) -> None:
        holding_python = (f for f in package_folders(folder) if any(files_under(f, ".py")))
        package = next(holding_python, None)
        self.imports = PrivateImports({PACKAGE: package} if package else {}, SUPPLIED_MODULES)

    def function(self, hook: Hook) -> Function:
        if not is_file(hook.file):
            remedy = "restore the file, or correct the name"
            with suppress(OSError):
                remedy = did_you_mean(hook.file.name, os.listdir(hook.file.parent)) or remedy  # noqa: PTH208
            raise UnavailableError(unavailable(f"the file of {hook} is missing", hook.span, remedy))
        return self.member(self.file(hook.file, hook.span), hook.name, hook.span)

    def file(self, path: Path, span: Span) -> ModuleType:
        with self.running(quoted(path.name), span):
            return self.imports.load(path)

    def module(self, name: str, span: Span) -> ModuleType:
        with self.running(quoted(name), span):
            return importlib.import_module(name)

    def member(self, module: ModuleType, name: str, span: Span) -> Function:
        file = Path(module.__file__ or module.__name__).name
        if not callable(value := getattr(module, name, None)):
            functions = (key for key, other in vars(module).items() if callable(other))
            problem = f"{file} has no function {quoted(name)}"
            raise DiagnosticError(
                [Diagnostic("hook", problem, span, did_you_mean(name, functions))]
            )
        return Function(self, value, f"`{file}:{name}`", span)

    @contextmanager
    def running(self, title: str, span: Span, fallback: Span | None = None) -> Iterator[None]:
        """Run the user's code. `span` is the key that names it."""
        try:
            with self.imports.active():
                yield
        except (Exception, SystemExit) as error:
            found = blamed("hook", error, fallback or span, installed=False)
            if found.span != span and span.source.path:
                found = found.also(Related(span, "the hook is named here"))
            if isinstance(error, ImportError) and (missing := _missing_import(error, title)):
                problem, remedy = missing
                found = replace(found, code=UNAVAILABLE, problem=problem, remedy=remedy)
                raise UnavailableError(found) from error
            raise DiagnosticError([found]) from error


@record
class Function:
    """A function of the user's, with the means to report what is wrong with its result."""

    loader: HookLoader
    value: Callable[..., Any]
    title: str
    span: Span
    """The key that names it."""

    def __call__(self, /, *arguments: object, **named: object) -> Any:
        with self.loader.running(self.title, self.span, self.definition):
            return self.value(*arguments, **named)

    @property
    def parameters(self) -> list[inspect.Parameter]:
        try:
            return list(inspect.signature(self.value).parameters.values())
        except (TypeError, ValueError):
            return []

    @property
    def definition(self) -> Span:
        function = inspect.unwrap(self.value)
        code = getattr(function, "__code__", None)
        if code is None or is_ours(getattr(function, "__module__", None) or ""):
            return self.span
        return line_of(code.co_filename, code.co_firstlineno) or self.span

    def refusal(self, problem: str, remedy: str = "") -> DiagnosticError:
        found = Diagnostic("hook", f"{self.title} {problem}", self.definition, remedy)
        if found.span != self.span and self.span.source.path:
            found = found.also(Related(self.span, "the hook is named here"))
        return DiagnosticError([found])

    def array(
        self, value: object, what: str, shape: Shape | None, *, finite: bool = False
    ) -> Array:
        """Check that a result is an array of real numbers, and copy it."""
        if hasattr(value, "detach"):  # a PyTorch tensor, whose type NumPy may not have
            tensor: Any = value.detach().cpu()
            value = (tensor.double() if tensor.is_floating_point() else tensor).numpy(force=True)
        try:
            array = np.array(value, order="C")
        except (TypeError, ValueError) as error:
            raise self.refusal(f"gave no array for {what}: {error}") from None
        if array.dtype.kind not in "biuf":
            kind = array.dtype.name if isinstance(value, np.ndarray) else type(value).__name__
            raise self.refusal(f"gave {what} as {kind}, not as an array of integers or floats")
        if shape is not None and array.shape != tuple(shape):
            raise self.refusal(f"gave {what} the shape {list(array.shape)}, not {list(shape)}")
        if finite and not np.isfinite(array).all():
            index = np.argwhere(~np.isfinite(array))[0].tolist()
            problem = f"gave {what} the value {array[tuple(index)]} at {index}, which is not finite"
            raise self.refusal(problem)
        return array


def _missing_import(error: ImportError, title: str) -> tuple[str, str] | None:
    """The problem and the remedy, if the import failed only because of what is installed."""
    name = error.name or ""
    top = name.partition(".")[0]
    if top in _SUPPLIED_PACKAGES or is_ours(top):
        remedy = "hooks may import `LANES`, `FORMATS`, `CasePlan` and `RowMajor` from there"
        return f"{title} imports a part of `{name}` that only the reference toolchain has", remedy
    if not isinstance(error, ModuleNotFoundError):
        return None
    if name == "torch":
        return f"{title} needs PyTorch", TORCH_REMEDY
    remedy = "install it, or put its folder on PYTHONPATH"
    if top == PACKAGE:
        remedy = "run from a checkout of the kernel library, or put its `src` on PYTHONPATH"
    return f"{title} needs the module {quoted(name)}, which is not found", remedy
