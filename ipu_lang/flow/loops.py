"""Natural loops, and the cost of one pass."""

from __future__ import annotations

from collections.abc import Container
from functools import cached_property

from ipu_lang.flow.cfg import Cfg, members
from ipu_lang.records import record


@record
class NaturalLoop:
    """One way back to a bundle. Nested loops that share a label are loops of their own."""

    header: int
    """The address at which a pass starts."""
    latch: int
    """The address of the bundle that leads back to the header."""
    bits: int
    """The body, with a bit for each address: a deep nest has too many members for sets."""

    @cached_property
    def body(self) -> frozenset[int]:
        """With the header, the latch and any inner loops."""
        return frozenset(members(self.bits))


@record
class Pass:
    """The longest way from a loop's header to its latch that repeats no bundle."""

    bundles: int
    multiplies: int
    """How many of those use the multiplier."""
    varies: bool
    """Whether passes can differ in length, through a branch or an inner loop."""

    @property
    def multiplier_use(self) -> float:
        return self.multiplies / self.bundles


def find_loops(graph: Cfg) -> tuple[NaturalLoop, ...]:
    """By header, and inner before outer."""
    entered, left = graph.search_order

    def descends(node: int, ancestor: int) -> bool:
        return entered[ancestor] <= entered[node] and left[node] <= left[ancestor]

    loops: list[NaturalLoop] = []
    # By its latch, a loop and what leads into it past its header. An outer loop takes it in whole.
    inner: dict[int, tuple[NaturalLoop, set[int]]] = {}
    ways_back = [(to, at) for at, tos in enumerate(graph.successors) for to in tos]
    ways_back = [(header, latch) for header, latch in ways_back if descends(latch, header)]
    for header, latch in sorted(ways_back, key=lambda way: (-entered[way[0]], entered[way[1]])):
        body, side_entrances, waiting = 1 << header, set[int](), [latch]
        while waiting:
            node = waiting.pop()
            if body >> node & 1:
                continue
            if not descends(node, header):
                side_entrances.add(node)
            elif node in inner and descends(inner[node][0].header, header):
                nested, entrances = inner[node]
                if not body >> nested.header & 1:
                    waiting += graph.predecessors[nested.header]
                waiting += entrances
                body |= nested.bits
            else:
                body |= 1 << node
                waiting += graph.predecessors[node]
        loops.append(NaturalLoop(header, latch, body))
        inner[latch] = loops[-1], side_entrances
    return tuple(sorted(loops, key=lambda loop: (loop.header, loop.bits.bit_count(), loop.latch)))


def longest_pass(graph: Cfg, loop: NaturalLoop, multiplying: Container[int]) -> Pass:
    _, left = graph.search_order
    ways: dict[int, tuple[int, int]] = {}
    for node in sorted(loop.body, key=left.__getitem__, reverse=True):
        earlier = graph.predecessors[node] if node != loop.header else ()
        bundles, multiplies = max((ways[at] for at in earlier if at in ways), default=(0, 0))
        ways[node] = (bundles + 1, multiplies + (node in multiplying))
    edges = sum(to in loop.body for node in loop.body for to in graph.successors[node])
    return Pass(*ways[loop.latch], varies=edges > len(loop.body))
