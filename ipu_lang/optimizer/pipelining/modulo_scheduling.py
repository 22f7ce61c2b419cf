"""Iterative modulo scheduling (Rau, 1994) of the vector instructions of one loop."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from heapq import heapify, heappop, heappush

from ipu_lang.isa.revision import Instruction
from ipu_lang.optimizer.ir.blocks import Instr
from ipu_lang.optimizer.ir.dependences import Dependence
from ipu_lang.optimizer.scheduling.list_scheduling import conflict

MAX_STAGES = 4
_BUDGET = 6
"""How often each instruction may be placed, on average, before a longer interval is tried."""


def resource_bound(instructions: Iterable[Instruction]) -> tuple[int, str]:
    """Return the uses of the busiest slot, and its kind. An empty loop still needs its branch."""
    kinds = Counter(instruction.slot for instruction in instructions)
    kind = max(sorted(kinds), key=lambda kind: (kinds[kind], kind == "mult"), default="cond")
    return kinds[kind] or 1, kind


def critical_cycle(
    count: int, dependences: Sequence[Dependence], interval: int
) -> list[Dependence]:
    """Find a cycle of dependences that does not fit in the interval. Empty if there is none."""
    start = [0] * count
    cause: dict[int, Dependence] = {}
    ordered = sorted(dependences, key=lambda dependence: (dependence.distance, dependence.second))
    while True:
        moved = None
        for dependence in ordered:
            earliest = start[dependence.first] + _delay(dependence, interval)
            if earliest > start[dependence.second]:
                moved = dependence.second
                start[moved], cause[moved] = earliest, dependence
        if moved is None:
            return []
        path: dict[int, Dependence] = {}
        while moved in cause and moved not in path:
            path[moved] = cause[moved]
            moved = cause[moved].first
        if moved in path:
            return list(path.values())[list(path).index(moved) :]


def modulo_schedule(
    instrs: Sequence[Instr], dependences: Sequence[Dependence], interval: int
) -> list[int] | None:
    """Find each instruction's cycle in a pass, if a pass can start every `interval` cycles."""
    before: list[list[Dependence]] = [[] for _ in instrs]
    after: list[list[Dependence]] = [[] for _ in instrs]
    for dependence in dependences:
        if dependence.first != dependence.second:
            before[dependence.second].append(dependence)
            after[dependence.first].append(dependence)
    height = [0] * len(instrs)
    for index in reversed(range(len(instrs))):
        within = (height[d.second] + d.latency for d in after[index] if not d.distance)
        height[index] = max(within, default=0)

    cycles: dict[int, int] = {}
    previous: dict[int, int] = {}
    table: list[list[int]] = [[] for _ in range(interval)]
    waiting = [(-height[index], index) for index in range(len(instrs))]
    heapify(waiting)

    def rivals(index: int, cycle: int) -> list[int]:
        return [at for at in table[cycle % interval] if conflict(instrs[index], instrs[at])]

    for _ in range(_BUDGET * len(instrs)):
        if not waiting:
            break
        _, index = heappop(waiting)
        placed = (cycles[d.first] + _delay(d, interval) for d in before[index] if d.first in cycles)
        earliest = max([0, *placed])
        free = (c for c in range(earliest, earliest + interval) if not rivals(index, c))
        cycle = next(free, max(earliest, previous.get(index, -1) + 1))
        too_early = [
            d.second
            for d in after[index]
            if d.second in cycles and cycles[d.second] < cycle + _delay(d, interval)
        ]
        for evicted in dict.fromkeys(rivals(index, cycle) + too_early):
            table[cycles.pop(evicted) % interval].remove(evicted)
            heappush(waiting, (-height[evicted], evicted))
        cycles[index] = previous[index] = cycle
        table[cycle % interval].append(index)
    if waiting:
        return None
    first = min(cycles.values(), default=0)
    result = [cycles[index] - first for index in range(len(instrs))]
    return result if max(result, default=0) < MAX_STAGES * interval else None


def _delay(dependence: Dependence, interval: int) -> int:
    return dependence.latency - dependence.distance * interval
