"""`optimize`: the optimizer's entry point, which never fails on a program."""

from __future__ import annotations

import warnings
from dataclasses import replace
from functools import cached_property

from ipu_lang.binary.program import Program
from ipu_lang.diagnostics import Diagnostic
from ipu_lang.optimizer.cleanup.dead_code import Live
from ipu_lang.optimizer.ir.effects import UnsupportedError
from ipu_lang.optimizer.ir.instruction_selection import selector_for
from ipu_lang.optimizer.ir.lifting import lift
from ipu_lang.optimizer.options import Options
from ipu_lang.optimizer.output.layout import OutputBundle
from ipu_lang.optimizer.output.listing import optimized_listing
from ipu_lang.optimizer.output.printing import Assembly, print_assembly
from ipu_lang.optimizer.output.report import LoopReport, loop_reports
from ipu_lang.optimizer.passes import Passes
from ipu_lang.records import record
from ipu_lang.source import NOWHERE

NOT_OPTIMIZED = "not-optimized"


class NotOptimizedWarning(UserWarning):
    """A program is left as it was written."""


@record
class Optimized:
    source: Program
    options: Options
    program: Program
    """`source` itself if nothing was changed. Its listing leads back to the author's lines."""
    bundles: tuple[OutputBundle, ...] = ()
    """Empty if nothing was changed."""
    loops: tuple[LoopReport, ...] = ()
    warnings: tuple[Diagnostic, ...] = ()

    @cached_property
    def assembly(self) -> Assembly:
        """Source text that assembles to `program`."""
        return print_assembly(self.source, self.bundles, self.options)


def optimize(program: Program, options: Options | None = None) -> Optimized:
    """Schedule a program, with `options` and those of its `# ipu:` comments.

    Raises `ValueError` only if a register to keep does not exist.
    """
    options = (options or Options()).with_directives(program)
    observed = options.observed(program.revision)
    try:
        return _optimize(program, options, observed)
    except UnsupportedError as error:
        problem = f"the program is not optimized because of bundle {error.address}: {error}"
        origin = program.listing and program.listing.origin_of(error.address or 0)
        span = origin.span if origin else NOWHERE
        warning = Diagnostic(NOT_OPTIMIZED, problem, span, severity="warning")
    except Exception as error:  # a fault of ours must not cost the user a working program
        problem = f"the program is not optimized because of an internal error: {error!r}"
        span = program.listing.expansion.source.span(0) if program.listing else NOWHERE
        warning = Diagnostic(NOT_OPTIMIZED, problem, span, "please report it", "warning")
    return Optimized(program, options, program, warnings=(warning,))


def optimize_or_warn(program: Program) -> Program:
    """Optimize for a Python caller, who gets a `NotOptimizedWarning` if that is not possible."""
    result = optimize(program)
    for warning in result.warnings:
        warnings.warn(str(warning), NotOptimizedWarning, stacklevel=3)
    return result.program


def _optimize(source: Program, options: Options, observed: Live) -> Optimized:
    revision = source.revision
    function = lift(revision, source.words)
    passes = Passes(selector_for(revision), function, observed, may_alias=options.may_alias)
    layout = passes.run()
    if layout is None or not layout.saves_cycles:
        loops = loop_reports(source, None, passes.pipelines)
        return Optimized(source, options, source, loops=loops)
    bundles = tuple(layout.bundles())
    listing = source.listing and optimized_listing(source.listing, bundles)
    program = replace(source, words=tuple(bundle.word for bundle in bundles), listing=listing)
    loops = loop_reports(source, bundles, passes.pipelines)
    return Optimized(source, options, program, bundles, loops)
