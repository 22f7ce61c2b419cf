"""Allocating the CRs and their halves to the roles that a program gives them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ipu_lang.diagnostics import Diagnostic
from ipu_lang.isa import REVISIONS, Revision
from ipu_lang.isa.formats.cr_words import halves_word
from ipu_lang.isa.port_rules import Conversion, InexactError, PortRules
from ipu_lang.porting.draft import note
from ipu_lang.source import Span

NUMBER = Conversion("NUMBER", "its number (a half holds 16 signed bits)", lambda v, _: [v & 0xFFFF])
"""A CR's value as it is. It moves to a half only to make room."""


def needs_half(conversion: Conversion) -> bool:
    """Whether an operand in this role is always written as half of a CR."""
    return conversion.is_half and conversion is not NUMBER


class Host(NamedTuple):
    """What one case, or its harness, sets up in the old revision."""

    name: str
    mode: str
    cr: Mapping[int, int]


class Role(NamedTuple):
    cr: int | None
    """None for a constant that the new revision asks for."""
    conversion: Conversion


class Home(NamedTuple):
    cr: int
    half: str = ""
    """`L`, `H`, or nothing for all 32 bits."""

    def __str__(self) -> str:
        return f"cr{self.cr}.{self.half}" if self.half else f"cr{self.cr}"


@dataclass
class Demands:
    """What a program's text asks of the CRs."""

    named: set[int]
    """The CRs that it mentions."""
    roles: dict[Role, Span] = field(default_factory=dict)
    """Each with its first use."""
    whole: set[int] = field(default_factory=set)
    """The CRs whose number some operand cannot take from a half."""
    shared: set[Role] = field(default_factory=set)
    """Those printed by a word that prints other registers too, such as a macro's parameter."""


@dataclass(eq=False)
class _Group:
    """Roles that share a home, as one value serves them all in every case."""

    roles: list[Role]
    words: list[Sequence[int]]
    """For each host, the values that would do. None are listed if its mode reads none."""

    @property
    def cr(self) -> int | None:
        return self.roles[0].cr

    @property
    def conversion(self) -> Conversion:
        return self.roles[0].conversion

    def merge(self, other: _Group) -> bool:
        common = [[w for w in a if w in b] for a, b in zip(self.words, other.words, strict=True)]
        if all(common):
            self.roles += other.roles
            self.words = list(common)
        return all(common)


@dataclass
class Allocation:
    places: Mapping[Role, Span]
    """The first use of each role."""
    homes: dict[Role, Home] = field(default_factory=dict)
    values: list[dict[int, int]] = field(default_factory=list)
    """For each host, the new value of each CR that the program reads."""
    notes: list[Diagnostic] = field(default_factory=list)


def reset_values(revision: Revision) -> dict[int, int]:
    register = revision.places["cr"].register
    words = (register.reset[4 * index :][:4] for index in range(register.count))
    return {index: int.from_bytes(word, "little") for index, word in enumerate(words)}


def allocate(rules: PortRules, demands: Demands, hosts: Sequence[Host]) -> Allocation:
    """Give each role a home, in its own CR where that is free.

    Without `hosts`, the CRs are taken to have their reset values.
    """
    return _Allocator(rules, demands, hosts).run()


class _Allocator:
    def __init__(self, rules: PortRules, demands: Demands, hosts: Sequence[Host]) -> None:
        old, self.new = REVISIONS[rules.old], REVISIONS[rules.new]
        self.rules, self.roles, self.shared = rules, demands.roles, demands.shared
        self.result = Allocation(demands.roles)
        defaults = reset_values(old)
        hosts = hosts or [Host("", old.default_mode.name, {})]
        self.hosts = [host._replace(cr={**defaults, **host.cr, **old.fixed_crs}) for host in hosts]
        self.crs = [cr for cr in sorted(defaults, reverse=True) if cr not in self.new.fixed_crs]
        self.free = [cr for cr in self.crs if cr not in demands.named]
        self.narrow = [cr for cr in self.crs if cr not in demands.whole and self._fits_half(cr)]
        self.groups: dict[Home, _Group] = {}

    def run(self) -> Allocation:
        waiting = self._settle(self._groups())
        for group in [group for group in waiting if not group.conversion.is_half]:
            waiting.remove(group)
            self._place(group, self._whole_cr(group, waiting))
        # What no case reads comes last, and no number is narrowed for it.
        for group in sorted(waiting, key=lambda group: not any(group.words)):
            self._place(group, self._half(group))
        for home, group in self.groups.items():
            self.result.homes |= dict.fromkeys(group.roles, home)
        self.result.values = [self._values(index) for index in range(len(self.hosts))]
        return self.result

    def _fits_half(self, cr: int) -> bool:
        return all((host.cr[cr] + 0x8000) % 2**32 < 0x10000 for host in self.hosts)

    def _groups(self) -> list[_Group]:
        found: list[_Group] = []
        for role in sorted(self.roles, key=lambda role: (role.cr is None, -(role.cr or 0))):
            group = _Group([role], [self._words(role, host) for host in self.hosts])
            if not any(self._may_share(other, role) and other.merge(group) for other in found):
                found.append(group)
        return found

    def _may_share(self, group: _Group, role: Role) -> bool:
        """A constant shares only the last CR, whose reset value every host relies on."""
        first = group.roles[0]
        if role.cr is None:
            return first.cr == self.crs[0] and first.conversion is not NUMBER
        return first.cr == role.cr and first.conversion.name == role.conversion.name

    def _words(self, role: Role, host: Host) -> Sequence[int]:
        mode, value = self.rules.new_mode(host.mode), 0 if role.cr is None else host.cr[role.cr]
        if mode in role.conversion.ignored_in:
            return ()
        try:
            return role.conversion.words(value, mode)
        except InexactError as error:
            problem = f"cr{role.cr} holds {value:#x} in the case `{host.name}`: {error}"
            if host.mode in self.rules.modes:  # no run will show whether it matters
                found = note(self.roles[role], problem, "put what it does into the masks")
            else:
                found = note(self.roles[role], problem, "the nearest value was used", "warning")
            self.result.notes.append(found)
            return error.nearest

    def _settle(self, groups: Iterable[_Group]) -> list[_Group]:
        """Leave one group in each CR, and return the rest."""
        by_cr, waiting = defaultdict(list), []
        for group in groups:
            by_cr[group.cr].append(group)
        for cr, own in by_cr.items():
            own.sort(key=self._priority)
            if cr is not None and cr in self.crs:
                half = "L" if needs_half(own[0].conversion) else ""
                self.groups[Home(cr, half)] = own.pop(0)
            waiting += own
        return waiting

    def _priority(self, group: _Group) -> int:
        """Rank the groups of a CR. A number stays, unless another is much harder to move."""
        role = group.roles[0]
        if role.conversion is NUMBER:
            return 1
        is_hard_to_move = role.cr == self.crs[0] or any(role in self.shared for role in group.roles)
        if is_hard_to_move and role.cr in self.narrow and self.free:
            return 0
        return 3 if role.conversion.is_half else 2

    def _whole_cr(self, group: _Group, waiting: list[_Group]) -> Home | None:
        """Take a free CR, or else one whose group can move to a half."""
        if self.free:
            return Home(self.free.pop(-1 if self.free[0] == self.crs[0] else 0))
        movable = [*self._narrowable(group.cr), *(home for home in self.groups if home.half)]
        if not movable:
            return self._unused()
        waiting.append(self.groups.pop(movable[0]))
        return Home(movable[0].cr)

    def _half(self, group: _Group) -> Home | None:
        """Prefer the last CR for a constant, the group's own CR, and then one that is free."""
        spare = [Home(home.cr, "H") for home in self.groups if home.half == "L"]
        spare = [home for home in spare if home not in self.groups]
        last = Home(self.crs[0], "H")
        is_format = bool(group.conversion.ignored_in)
        if is_format and (last in spare or last.cr in self.free):
            self.free = [cr for cr in self.free if cr != last.cr]
            return last
        if group.conversion is NUMBER and self.free:
            return Home(self.free.pop(0))
        spare.sort(key=lambda home: (home == last, home.cr != group.cr))
        if spare and (is_format or not self.free or (spare[0].cr == group.cr != last.cr)):
            return spare[0]
        if self.free:
            return Home(self.free.pop(0), "L")
        if not any(group.words):
            self.result.homes |= dict.fromkeys(group.roles, last)
            return None
        if narrowable := self._narrowable(group.cr):
            cr = narrowable[0].cr
            self.groups[Home(cr, "L")] = self.groups.pop(Home(cr))
            return Home(cr, "H")
        unused = self._unused()
        return unused and Home(unused.cr, "L")

    def _narrowable(self, preferred: int | None) -> list[Home]:
        homes = (Home(cr) for cr in sorted(self.narrow, key=lambda cr: cr != preferred))
        return [
            home for home in homes if home in self.groups and self.groups[home].conversion is NUMBER
        ]

    def _unused(self) -> Home | None:
        """Find a CR that an alias names, but that no instruction is known to read."""
        taken = {home.cr for home in self.groups}
        return next((Home(cr) for cr in self.crs if cr not in taken), None)

    def _place(self, group: _Group, home: Home | None) -> None:
        role = group.roles[0]
        if home:
            self.groups[home] = group
        elif role not in self.result.homes:
            owner = "" if role.cr is None else f" of cr{role.cr}"
            problem = f"no CR has room for the {role.conversion.name}{owner}"
            remedy = "free one, or load one of the numbers into an LR from the host"
            self.result.notes.append(note(self.roles[role], problem, remedy))
            half = "L" if role.conversion.is_half else ""
            self.result.homes |= dict.fromkeys(group.roles, Home(role.cr or self.crs[0], half))

    def _values(self, index: int) -> dict[int, int]:
        parts: dict[int, dict[str, int]] = defaultdict(dict)
        for home, group in self.groups.items():
            if not home.half and group.conversion is NUMBER:
                parts[home.cr][""] = self.hosts[index].cr[group.cr or 0]
            elif group.words[index]:
                parts[home.cr][home.half] = group.words[index][0]
        return {
            cr: own[""] if "" in own else halves_word(own.get("L", 0), own.get("H", 0))
            for cr, own in sorted(parts.items())
        }
