"""The cases of an `ipu.toml`, indexed so that a lookup does not depend on their number."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from ipu_lang.paths import absolute, is_file, real_path, same_file
from ipu_lang.project.case import Case


class CaseIndex:
    """Outlives changes on disk, so what it knows of links is a hint that each lookup verifies."""

    def __init__(self, cases: Sequence[Case] = ()) -> None:
        self.cases = tuple(cases)
        self._positions: dict[Path, list[int]] = defaultdict(list)
        for position, case in enumerate(cases):
            assert case.program
            self._positions[case.program].append(position)

    def of_program(self, program: Path) -> list[Case]:
        """Return a program's cases in file order, under whichever name they refer to it."""
        candidates = {absolute(program), *self._by_target.get(_target(program), ())}
        names = [n for n in candidates if n in self._positions and same_file(n, program)]
        names = names or [name for name in self._indirect if same_file(name, program)]
        positions = sorted(position for name in names for position in self._positions[name])
        return [self.cases[position] for position in positions]

    def under(self, folder: Path) -> list[Case]:
        """Return the cases of the programs in and below a folder."""
        return list(self._by_folder.get(folder, ()))

    @cached_property
    def _by_folder(self) -> dict[Path, list[Case]]:
        found = defaultdict(list)
        for case in self.cases:
            assert case.program
            for folder in (case.program, *case.program.parents):
                found[folder].append(case)
        return found

    @cached_property
    def _by_target(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for program in self._positions:
            found[_target(program)].append(program)
        return found

    @cached_property
    def _indirect(self) -> list[Path]:
        """The programs that are missing, linked or elsewhere, and so may come to name any file."""
        top = self.cases[0].folder if self.cases else None
        if top is None:
            return []
        real_top = real_path(top)
        return [
            program
            for program in self._positions
            if not is_file(program)
            or program.stat().st_nlink > 1
            or not program.is_relative_to(top)
            or real_path(program) != real_top / program.relative_to(top)
        ]


def _target(program: Path) -> str:
    return str(real_path(program)).casefold()  # some file systems ignore case
