"""The control-flow graph, and a bit-vector dataflow solver."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from ipu_lang.records import record

Edges = Sequence[Sequence[int]]


@record(eq=False)
class Cfg:
    """Every branch may go either way, unless its operands settle it whatever the LRs hold."""

    targets: Sequence[tuple[int | None, ...]]
    """For each bundle: addresses, which may lie outside the program, or None for any."""

    def __len__(self) -> int:
        return len(self.targets)

    @cached_property
    def successors(self) -> Edges:
        """The edges that the program spells out."""
        size = len(self)
        return [[t for t in to if t is not None and 0 <= t < size] for to in self.targets]

    @cached_property
    def predecessors(self) -> Edges:
        return _reversed(self.successors)

    @cached_property
    def predecessor_bits(self) -> Sequence[int]:
        return [as_bits(earlier) for earlier in self.predecessors]

    @cached_property
    def has_computed_branch(self) -> bool:
        return any(None in to for to in self.targets)

    @cached_property
    def search_order(self) -> tuple[Mapping[int, int], Mapping[int, int]]:
        """The order in which a depth-first search enters bundles, and that in which it leaves."""
        entered: dict[int, int] = {}
        left: dict[int, int] = {}
        path = [(-1, iter(range(len(self))))]
        while path:
            node, following = path[-1]
            child = next((other for other in following if other not in entered), None)
            if child is None:
                left[node] = len(left)
                path.pop()
            else:
                entered[child] = len(entered)
                path.append((child, iter(self.successors[child])))
        return entered, left

    def forward(self, adds: Sequence[int], removes: Sequence[int]) -> list[int]:
        """The facts that may hold on entering each bundle, given those that each adds."""
        return _spread(self._with_hub, range(len(self)), adds, removes)

    def backward(self, adds: Sequence[int], removes: Sequence[int]) -> list[int]:
        """The facts that may reach the end of each bundle from those that follow it."""
        return _spread(_reversed(self._with_hub), reversed(range(len(self))), adds, removes)

    @cached_property
    def _with_hub(self) -> Edges:
        """Computed branches meet in one extra node that leads everywhere, to keep edges few."""
        hub = len(self)
        pairs = zip(self.successors, self.targets, strict=True)
        return [*([*known, hub] if None in to else known for known, to in pairs), range(hub)]


def as_bits(addresses: Iterable[int]) -> int:
    return sum(1 << address for address in set(addresses))


def members(bits: int) -> Iterator[int]:
    """Lowest first."""
    while bits:
        yield (bits & -bits).bit_length() - 1
        bits &= bits - 1


def _spread(
    edges: Edges, order: Iterable[int], adds: Sequence[int], removes: Sequence[int]
) -> list[int]:
    adds, removes = [*adds, 0], [*removes, 0]
    facts = [0] * len(edges)
    waiting = deque(order)
    queued = set(waiting)
    while waiting:
        queued.remove(node := waiting.popleft())
        leaving = facts[node] & ~removes[node] | adds[node]
        for following in edges[node]:
            if leaving & ~facts[following]:
                facts[following] |= leaving
                if following not in queued:
                    queued.add(following)
                    waiting.append(following)
    return facts[:-1]


def _reversed(edges: Edges) -> Edges:
    turned: list[list[int]] = [[] for _ in edges]
    for node, following in enumerate(edges):
        for other in following:
            turned[other].append(node)
    return turned
