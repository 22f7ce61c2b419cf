"""Notes for a mismatch in NX8, such as a QF that disagrees with the format of its rows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ipu_cli.output import report
from ipu_emu.cases import Outcome
from ipu_emu.cases.regions import described, size_of
from ipu_emu.checking.format_conflicts import Conflict, EncodedRows, FormatConflicts, FormatUse
from ipu_lang.isa.values import LANES
from ipu_lang.project import Region

_SHOWN = 3


def conflict_finder(outcome: Outcome) -> FormatConflicts:
    """Make the monitor for a second run of the case."""

    def encoded(regions: Iterable[Region]) -> Iterator[EncodedRows]:
        for region in regions:
            if region.format and region.format.is_nx8 and not region.scratch:
                end = region.address + size_of(described(outcome.machine, region))
                rows = slice(region.address // LANES, end // LANES)
                yield EncodedRows(region.name, rows, region.format)

    case = outcome.job.case
    return FormatConflicts(list(encoded(case.load)), list(encoded(case.expect)))


def format_notes(outcome: Outcome, conflicts: Iterable[Conflict]) -> list[str]:
    notes = list(dict.fromkeys(map(_note, conflicts)))
    if not notes and outcome.machine.mode.scaled:
        return ["note: `ipu profile --precision` shows what each earlier store loses to rounding"]
    more = [f"note: and {len(notes) - _SHOWN} more such"] if notes[_SHOWN:] else []
    return notes[:_SHOWN] + more


def _note(conflict: Conflict) -> str:
    use, rows = conflict.use, conflict.rows
    if isinstance(rows, EncodedRows):
        what, other = f"`{rows.name}`", f"the case has it in {rows.format.name}"
    else:
        what, other = "rows", f"{_place(rows)} stored them as {rows.format.name}"
    verb = "stores" if conflict.is_store else "reads"
    return (
        f"note: {_place(use)} {verb} {what} as {use.format.name}, the QF in {use.register}, "
        f"but {other} (QF {rows.format.qf:#06x})"
    )


def _place(use: FormatUse) -> str:
    return report.place(use.span) if use.span else f"bundle {use.address}"
