"""The registers and tables with which a case's program starts."""

from __future__ import annotations

from ipu_emu.core.machine import Machine
from ipu_emu.core.scramble import scramble, scramble_unset, start_seed
from ipu_lang.diagnostics import Diagnostic, DiagnosticError
from ipu_lang.project import Case
from ipu_lang.source import NOWHERE


def start(machine: Machine, case: Case) -> None:
    if case.scramble:
        _scramble(machine, case)
    if case.tables is not None:
        try:
            machine.bind_tables(case.tables)
        except ValueError as error:
            given = (place.key for key, place in case.places.items() if key[0] == "tables")
            span = next(given, case.span or NOWHERE)
            raise DiagnosticError([Diagnostic("config", str(error), span)]) from None
    for index, value in case.cr.items():
        if index not in machine.revision.fixed_crs:
            machine.set_cr(index, value)
    for index, value in case.lr.items():
        machine.set_lr(index, value)


def _scramble(machine: Machine, case: Case) -> None:
    if case.kernel:
        kernel, _, name = case.kernel.seed_name.partition("/")
        seed = start_seed(kernel, name, case.kernel.stage.index if case.kernel.stage else 0)
    else:
        seed = start_seed(case.program.stem if case.program else "", case.name)
    if case.app:
        scramble_unset(machine, seed)
    else:
        scramble(machine, seed, keeps_mask=case.keeps_mask)
