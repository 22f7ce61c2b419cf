"""The check that no path through the optimized program takes longer than in the source."""

from __future__ import annotations

from ipu_lang.optimizer.ir.blocks import BlockId
from ipu_lang.optimizer.output.layout import Layout


def slower_path(layout: Layout) -> dict[BlockId, int]:
    """Find a cycle, or a path to a halt, that loses cycles. Return what each block on it saves.

    This is the Bellman-Ford algorithm, with the cycles saved as the weights.
    """
    function = layout.function
    saved = {function.entry.target: function.entry.source_cycles}
    cause: dict[BlockId, tuple[BlockId, int]] = {}
    changed: BlockId | None = function.entry.target
    while changed:
        changed = None
        for name in layout.order:
            for edge in function.blocks[name].edges if name in saved else ():
                gain = layout.saving(name, edge)
                if edge.target not in saved or saved[name] + gain < saved[edge.target]:
                    changed = edge.target
                    saved[changed], cause[changed] = saved[name] + gain, (name, gain)
        if changed and (cycle := _way_to(changed, cause, only_cycle=True)):
            return cycle
    for name, total in saved.items():
        if not function.blocks[name].edges and total + layout.saving(name, None) < 0:
            return _way_to(name, cause, only_cycle=False) | {name: layout.saving(name, None)}
    return {}


def _way_to(
    name: BlockId, cause: dict[BlockId, tuple[BlockId, int]], *, only_cycle: bool
) -> dict[BlockId, int]:
    way: dict[BlockId, int] = {}
    while name in cause:
        name, gain = cause[name]
        if name in way:
            return dict(list(way.items())[list(way).index(name) :])
        way[name] = gain
    return {} if only_cycle else way
