"""The settings of a case that depend on its mode or its parameters: floats and expressions."""

from __future__ import annotations

from dataclasses import replace

from ipu_lang.diagnostics import Diagnostic
from ipu_lang.isa import Revision
from ipu_lang.isa.registers import Mode
from ipu_lang.project.case import Case
from ipu_lang.source import NOWHERE


def evaluated(case: Case, revision: Revision) -> tuple[Case, list[Diagnostic]]:
    """The case with every register, address and shape as a number, and what stood in the way.

    A float that had to be rounded adds a note. The formulas stay, for later overrides.
    """
    if case.format and revision.default_mode.scaled and not (case.mode or case.app):
        case = replace(case, mode=case.format.mode)
    regions = (*case.load, *case.expect)
    mode = _mode_of(case, revision)
    if mode is None or not (case.formulas or any(r.formulas or r.is_untyped for r in regions)):
        return case, []
    from ipu_lang.project.formula_evaluator import FormulaEvaluator  # slow to import

    evaluator = FormulaEvaluator(case, revision, mode)
    load = tuple(evaluator.region(region, mode.element.value) for region in case.load)
    expect = tuple(evaluator.region(region, mode.lane.value) for region in case.expect)
    registers = {"cr": dict(case.cr), "lr": dict(case.lr)}
    for (bank, index), formula in case.formulas.items():
        place = case.places.get((bank, index))
        with evaluator.reporting(f"{bank}{index}", place.value if place else NOWHERE):
            registers[bank][index] = evaluator.word(bank, index, formula)
    notes = tuple(dict.fromkeys((*evaluator.notes, *case.notes)))
    case = replace(case, load=load, expect=expect, notes=notes)
    return replace(case, cr=registers["cr"], lr=registers["lr"]), evaluator.problems


def _mode_of(case: Case, revision: Revision) -> Mode | None:
    if revision.mode_cr in case.cr and ("cr", revision.mode_cr) not in case.formulas:
        return dict(enumerate(revision.modes.values())).get(case.cr[revision.mode_cr or 0])
    return revision.modes.get(case.mode or revision.default_mode.name)
