"""Breakpoints as the user sets them. They outlive a run; `binding` binds them to one."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count

from ipu_debug.errors import DebugError
from ipu_debug.sources.sites import Site
from ipu_debug.sources.source_map import SourceMap
from ipu_debug.state_slice import StateSlice
from ipu_debug.values.expressions import Expression, parse
from ipu_lang.diagnostics import did_you_mean, quoted

CATCHABLE = {
    "fault": "Faults",
    "break": "Break instructions",
    "finding": "Findings of the run-time checks",
    "mismatch": "The store of the first wrong result",
    "halt": "The end of a run",
}
CAUGHT_BY_DEFAULT = frozenset({"fault", "break", "finding"})

_HITS = re.compile(r"\s*(==?|>=|<=|>|<|%)?\s*([0-9]{1,18})\s*")
_RELATIONS: dict[str, Callable[[int, int], bool]] = {
    "=": operator.eq,
    "==": operator.eq,
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
    "%": lambda hit, n: hit % n == 0,
}


@dataclass(frozen=True)
class LineLocation:
    source: str
    """The `file_key` of a path, or the `SourceMap.key` of any source."""
    line: int


@dataclass(frozen=True)
class NamedLocation:
    """A label, or the start of each call of a macro."""

    name: str


@dataclass(frozen=True)
class AddressLocation:
    address: int


@dataclass(frozen=True)
class DataLocation:
    """Bytes of a register or a memory. They stay the same when the expression's indices change."""

    text: str
    register: str
    spans: tuple[range, ...]


def watched(text: str, cells: StateSlice) -> DataLocation:
    return DataLocation(text, cells.register, tuple(watch.bytes for watch in cells.watches()))


Target = LineLocation | NamedLocation | AddressLocation | DataLocation


@dataclass(frozen=True)
class HitCondition:
    """Which hits stop, counting from 1."""

    relation: str
    number: int

    @classmethod
    def parse(cls, text: str) -> HitCondition:
        match = _HITS.fullmatch(text)
        if not match or (match[1] == "%" and not int(match[2])):
            raise DebugError(
                f"{quoted(text)} is not a valid hit count; write `5`, `>= 5`, `< 5` or `% 5`"
            )
        return cls(match[1] or "==", int(match[2]))

    def accepts(self, hit: int) -> bool:
        return hit > 0 and _RELATIONS[self.relation](hit, self.number)

    def first_from(self, hit: int) -> int | None:
        hit = max(hit, 1)
        candidates = (hit, self.number, self.number + 1, hit + -hit % max(self.number, 1))
        return min((c for c in candidates if c >= hit and self.accepts(c)), default=None)


@dataclass(frozen=True)
class Breakpoint:
    target: Target
    condition: Expression | None = None
    hits: HitCondition | None = None
    log: str | None = None
    """A message with `{expressions}`, printed in place of stopping."""
    id: int = field(default_factory=count(1).__next__, compare=False)
    counted: dict[int, int] = field(default_factory=dict, compare=False, repr=False)
    """Its hits in each run, by the run's serial number."""

    @classmethod
    def of(cls, target: Target, condition: str = "", hits: str = "", log: str = "") -> Breakpoint:
        """Raises `DebugError`."""
        test = parse(condition) if condition.strip() else None
        return cls(target, test, HitCondition.parse(hits) if hits.strip() else None, log or None)

    def sites(self, source_map: SourceMap) -> list[Site]:
        """The instructions that it stops before. Raises `DebugError` if it binds to nothing."""
        match self.target:
            case LineLocation(source, line):
                if bound := source_map.bind(source, line):
                    return bound[1]
                if source_map.lines(source):
                    raise DebugError(f"line {line} produces no code, nor does any later line")
                raise DebugError("this file produces no code in the program")
            case NamedLocation(name):
                if sites := source_map.entries(name):
                    return sites
                remedy = did_you_mean(name, source_map.labels)
                problem = f"there is no label or macro {quoted(name)}"
                raise DebugError(f"{problem}; {remedy}" if remedy else problem)
            case AddressLocation(address):
                if address in range(size := len(source_map.program.words)):
                    return [source_map.site(address)]
                raise DebugError(f"there is no bundle at address {address}: the program has {size}")
            case DataLocation():
                return []


class Breakpoints:
    def __init__(self, caught: Iterable[str] = CAUGHT_BY_DEFAULT) -> None:
        self.caught = frozenset(caught)
        """Those of `CATCHABLE` that stop."""
        self.all: tuple[Breakpoint, ...] = ()

    def __iter__(self) -> Iterator[Breakpoint]:
        return iter(self.all)

    def replace(self, old: Iterable[Breakpoint], new: Iterable[Breakpoint]) -> list[Breakpoint]:
        """One that is among both keeps its id and its hits. Gives `new` as they are kept."""
        dropped = {breakpoint: breakpoint for breakpoint in old}
        others = [breakpoint for breakpoint in self.all if breakpoint not in dropped]
        known = {breakpoint: breakpoint for breakpoint in self.all}
        kept = [known.setdefault(breakpoint, breakpoint) for breakpoint in new]
        self.all = tuple(dict.fromkeys([*others, *kept]))
        return kept
