"""The client's breakpoints, and the events that report where they are bound."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from ipu_debug.breakpoints.model import (
    CAUGHT_BY_DEFAULT,
    Breakpoint,
    Breakpoints,
    DataLocation,
    LineLocation,
    Target,
)
from ipu_debug.dap.launch import LaunchConfig
from ipu_debug.dap.positions import ClientPositions
from ipu_debug.dap.protocol import Arguments, Client, Json
from ipu_debug.errors import DebugError
from ipu_debug.sources.find_source import SourceFinder
from ipu_debug.sources.source_map import SourceMap

_PROGRAMS_KEPT = 16
_EDITED = "{} has changed since it was assembled, so its lines may be off. Restart to load it."
_UNMATCHED = (
    "{} does not assemble to the machine code that is running, so its breakpoints cannot stop it. "
    "Assemble it again, and restart."
)


class BreakpointSync:
    def __init__(self, client: Client) -> None:
        self.breakpoints = Breakpoints()
        self.finder = SourceFinder()
        self.files: tuple[Path, ...] = ()
        """Those that have breakpoints. Any thread may read it."""
        self.paths: dict[str, Path] = {}
        """By its key, each file that the client has named."""
        self._client = client
        self._groups: dict[object, list[Breakpoint]] = {}
        self._told: dict[Breakpoint, Json] = {}
        self._programs: list[SourceMap] = []
        """Those that have run or are about to, the latest first."""
        self._others_may_run = True
        self._stale: dict[str, str] = {}
        """By its key, each file that is not the source of the running code, and why."""
        self._filters, self._caught_by_launch = CAUGHT_BY_DEFAULT, frozenset[str]()

    def catch(self, filters: frozenset[str]) -> None:
        self._filters, self.breakpoints.caught = filters, filters | self._caught_by_launch

    def replace(
        self,
        group: object,
        wanted: Sequence[Arguments],
        target_of: Callable[[Arguments], Target],
        positions: ClientPositions,
    ) -> list[Json]:
        """Set all the breakpoints of a file or of a kind. A bad one spoils no other."""
        made = [_made(target_of, arguments) for arguments in wanted]
        good = [breakpoint for breakpoint in made if isinstance(breakpoint, Breakpoint)]
        self._groups[group] = self.breakpoints.replace(self._groups.get(group, ()), good)
        self.files = tuple(path for key, path in self.paths.items() if self._groups.get(key))
        self._find_stale()
        told = {b: self._told.get(b, {}) for b in self.breakpoints}
        self._told = told | {b: self._status(b, positions) for b in self._groups[group]}
        return [self._told[b] if isinstance(b, Breakpoint) else _unbound(b) for b in made]

    def programs_with(self, key: str) -> list[SourceMap]:
        """Those that come of a source, in part; or else the one that it would give."""
        found = [program for program in self._programs if program.lines(key)]
        if not found and self._others_may_run and key in self.paths:
            guess = self.finder.guess(self.paths[key])
            return [guess] if guess else []
        return found

    def launched(self, launch: LaunchConfig, positions: ClientPositions) -> None:
        run, self.finder = launch.preview, launch.finder
        self._programs = [self.finder.source_map(run)] if run and run.program.listing else []
        self._others_may_run = not self._programs or launch.has_host
        self._stale = {}
        self._caught_by_launch = frozenset({"mismatch"} if launch.stop_on_mismatch else ())
        self.catch(self._filters)
        self._update(self.breakpoints, positions)

    def met(self, source_map: SourceMap, positions: ClientPositions) -> None:
        if source_map not in self._programs:
            self._programs = [source_map, *self._programs[:_PROGRAMS_KEPT]]
            bound = [b for b in self.breakpoints if not _problem(b, source_map)]
            self._update(self.breakpoints if self._find_stale() else bound, positions)

    def check_sources(self, source_map: SourceMap, positions: ClientPositions) -> None:
        """At a stop, look for files that were edited since they were assembled."""
        if self._find_stale(source_map):
            self._update(self.breakpoints, positions)

    def _find_stale(self, shown: SourceMap | None = None) -> bool:
        """Tell the user of each stale file once. True if the set of them has changed."""
        found: dict[str, str] = {}
        for program in [shown] if shown else self._programs[:1]:
            for source in filter(program.is_edited, program.sources):
                found[program.key(source)] = _EDITED.format(program.title(source))
        if any(program.program.listing is None for program in self._programs):
            for key, path in self.paths.items():
                if self._groups.get(key) and not any(p.lines(key) for p in self._programs):
                    found[key] = _UNMATCHED.format(path.name)
        for key, message in found.items():
            if key not in self._stale:
                self._client.print(f"warning: {message}")
                self._client.event("ipu/staleSource", message=message)
        before, self._stale = self._stale, found
        return before != found

    def forget_hits(self) -> None:
        for breakpoint in self.breakpoints:
            breakpoint.counted.clear()

    def _update(self, breakpoints: Iterable[Breakpoint], positions: ClientPositions) -> None:
        for breakpoint in breakpoints:
            status = self._status(breakpoint, positions)
            if status != self._told[breakpoint]:
                self._told[breakpoint] = status
                self._client.event("breakpoint", reason="changed", breakpoint=status)

    def _status(self, breakpoint: Breakpoint, positions: ClientPositions) -> Json:
        target, programs = breakpoint.target, self._programs
        status: Json = {"id": breakpoint.id, "verified": True}
        if isinstance(target, DataLocation):
            return status
        if isinstance(target, LineLocation):
            programs = self.programs_with(target.source) or programs
            status["line"] = positions.of_line(target.line)
            if target.source in self._stale:
                return status | _unbound(self._stale[target.source])
        problems = [_problem(breakpoint, program) for program in programs]
        if all(problems):
            pending = {
                "message": "no program containing this location has run yet",
                "reason": "pending",
            }
            return status | (_unbound(problems[0]) if problems else {"verified": False, **pending})
        program = programs[problems.index("")]
        if isinstance(target, LineLocation):
            line, _ = program.bind(target.source, target.line) or (target.line, ())
            return status | {"line": positions.of_line(line)}
        site = min(breakpoint.sites(program), key=lambda site: site.address)
        place = positions.of_span(site.origin.span, program) if site.origin else {}
        return status | place | {"instructionReference": hex(site.address)}


def _made(target_of: Callable[[Arguments], Target], arguments: Arguments) -> Breakpoint | str:
    texts = (arguments.get(key, "") for key in ("condition", "hitCondition", "logMessage"))
    try:
        return Breakpoint.of(target_of(arguments), *texts)
    except DebugError as error:
        return str(error)


def _problem(breakpoint: Breakpoint, program: SourceMap) -> str:
    try:
        breakpoint.sites(program)
    except DebugError as error:
        return str(error)
    return ""


def _unbound(problem: str) -> Json:
    return {"verified": False, "message": problem, "reason": "failed"}
