"""Running a library kernel that has `stages`: a hook runs several programs on one machine."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ipu_emu.cases.hooks.plan import CasePlan
from ipu_emu.cases.job import Job, build_program
from ipu_emu.cases.regions import described, size_of
from ipu_emu.cases.start import start
from ipu_emu.core.machine import Machine
from ipu_emu.user_code.stacks import callers, line_of
from ipu_lang.diagnostics import DiagnosticError, Related
from ipu_lang.project import Case
from ipu_lang.project.kernel.stages import stage_case
from ipu_lang.project.kernel_toml.variants import Stage
from ipu_lang.records import record

RunProgram = Callable[[Job], bool]
"""Runs the machine, which is set up for a stage's job, and tells whether the program halted."""

_DEFAULT_DS = {15: 0x1080}


class _Ended(BaseException):
    """Ends the hook, past any `except Exception`. Its cause, if it has one, is ours to raise."""


class PlacedTensor(NamedTuple):
    base_row: int
    rows: int


@record
class Placement:
    tensors: Mapping[str, PlacedTensor]

    def region(self, name: str) -> PlacedTensor:
        return self.tensors[name]


def run_stages(job: Job, machine: Machine, run: RunProgram) -> None:
    """Call the hook on a machine that holds the case's tensors. A fault ends it early."""
    assert job.stages
    hook, context = job.stages.hook, StageContext(job, machine, run)
    try:
        hook(context)
    except _Ended as ending:
        if ending.__cause__:
            raise ending.__cause__ from None
    if not context.stages_run:
        raise hook.refusal("ran no stage", "call `ctx.run_stage` for each program")


class StageContext:
    """The `ctx` of a `stages` hook."""

    def __init__(self, job: Job, machine: Machine, run: RunProgram) -> None:
        assert job.stages
        self.plan: CasePlan = job.stages.plan
        self.placement = _placement(job.case, machine, self.plan.format.row_bytes)
        self.stages_run = 0
        self._job, self._stages, self._machine, self._run = job, job.stages, machine, run
        self._numbers: Mapping[str, int] = {}

    def run_stage(
        self,
        program: str | os.PathLike[str],
        *,
        params: Mapping[str, object] | None = None,
        abi: Mapping[str, object] | None = None,
        ds: int | None = None,
        max_cycles: int | None = None,
    ) -> int:
        """Load a program, write its registers, run it, and give its cycles."""
        values = {name: _plain(value) for name, value in dict(params or {}).items()}
        stage = Stage(self.stages_run, values, abi, self._numbers)
        case = stage_case(self._job.case, os.fspath(program), stage, _plain(ds))
        # The user's own limit outranks the hook's.
        if max_cycles is not None and ("max_cycles",) not in case.places:
            case = replace(case, max_cycles=operator.index(max_cycles))
        try:
            with self._stages.hook.loader.imports.suspended():
                has_halted = self._run_program(self._built(case))
        except Exception as error:
            raise _Ended from error
        if not has_halted:
            raise _Ended
        return self._machine.cycles

    def _built(self, case: Case) -> Job:
        """A mistake in the arguments is reported at the call, and any other names the call."""
        calls = (line_of(str(caller.path), caller.line) for caller in callers())
        call = next(filter(None, calls), self._stages.hook.definition)
        if case.obstacles:
            raise DiagnosticError(replace(found, span=call) for found in case.obstacles)
        try:
            return build_program(case, None, self._stages.include)
        except DiagnosticError as error:
            ran = Related(call, f"run as stage {self.stages_run + 1}", expansion=True)
            raise DiagnosticError(found.also(ran) for found in error.diagnostics) from None

    def _run_program(self, job: Job) -> bool:
        machine = self._machine
        machine.load(job.program)
        machine.pc = 0
        machine.reset_counters()
        start(machine, replace(job.case, cr=_DEFAULT_DS | dict(job.case.cr)))
        self._numbers = job.case.table_numbers or {}
        self.stages_run += 1
        return self._run(job)


def _placement(case: Case, machine: Machine, row_bytes: int) -> Placement:
    tensors = {}
    for region in (*case.load, *case.expect, *case.unjudged):
        rows = -(-size_of(described(machine, region)) // row_bytes)
        tensors[region.name] = PlacedTensor(region.address // row_bytes, rows)
    return Placement(tensors)


def _plain(value: Any) -> object:
    return value.item() if isinstance(value, np.generic) else value
