"""The loops of a program, and what one pass of each costs."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass

from ipu_lang.flow.graph import Graph


@dataclass(frozen=True)
class Loop:
    """One way back to a bundle. Nested loops that share a label are loops of their own."""

    header: int
    """The address at which a pass starts."""
    latch: int
    """The address of the bundle that leads back to the header."""
    body: frozenset[int]
    """With the header, the latch and any inner loops."""
    bundles_per_pass: int
    """On the longest way from header to latch that repeats no bundle of an inner loop."""
    multiplies: int
    """How many of those bundles use the multiplier."""
    varies: bool
    """Whether passes can differ in length, through a branch or an inner loop."""

    @property
    def multiplier_use(self) -> float:
        return self.multiplies / self.bundles_per_pass


def find_loops(graph: Graph, multiplying: Container[int]) -> tuple[Loop, ...]:
    """By header, and inner before outer."""
    entered, left = _search(graph)

    def descends(node: int, ancestor: int) -> bool:
        return entered[ancestor] <= entered[node] and left[node] <= left[ancestor]

    def loop(header: int, latch: int) -> Loop:
        body, waiting = {header, latch}, [latch] if latch != header else []
        while waiting:
            for node in graph.predecessors[waiting.pop()]:
                # The second test keeps out what leads in by a side entrance.
                if node not in body and descends(node, header):
                    body.add(node)
                    waiting.append(node)
        length, multiplies = _longest_ways(graph, body, left, multiplying)[latch]
        edges = sum(following in body for node in body for following in graph.successors[node])
        return Loop(header, latch, frozenset(body), length, multiplies, edges > len(body))

    loops = (loop(to, at) for at, to in _edges(graph) if descends(at, to))
    return tuple(sorted(loops, key=lambda found: (found.header, len(found.body))))


def _edges(graph: Graph) -> Iterator[tuple[int, int]]:
    return ((node, to) for node, following in enumerate(graph.successors) for to in following)


def _search(graph: Graph) -> tuple[dict[int, int], dict[int, int]]:
    """The order in which a depth-first search enters the bundles, and that in which it leaves."""
    entered: dict[int, int] = {}
    left: dict[int, int] = {}
    path = [(-1, iter(range(len(graph))))]
    while path:
        node, following = path[-1]
        child = next((other for other in following if other not in entered), None)
        if child is None:
            left[node] = len(left)
            path.pop()
        else:
            entered[child] = len(entered)
            path.append((child, iter(graph.successors[child])))
    return entered, left


def _longest_ways(
    graph: Graph, body: set[int], left: Mapping[int, int], multiplying: Container[int]
) -> dict[int, tuple[int, int]]:
    """The bundles and multiplies from the header to each bundle, never going back."""
    ways: dict[int, tuple[int, int]] = {}
    for node in sorted(body, key=left.__getitem__, reverse=True):
        before = (ways[other] for other in graph.predecessors[node] if other in ways)
        length, multiplies = max(before, default=(0, 0))
        ways[node] = (length + 1, multiplies + (node in multiplying))
    return ways
