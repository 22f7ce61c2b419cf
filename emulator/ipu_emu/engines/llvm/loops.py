"""The entries and the loops of a set of bundles."""

from __future__ import annotations

from collections.abc import Mapping

from ipu_emu.engines.lowering import LoweredBundle


def entries_of(steps: Mapping[int, LoweredBundle]) -> frozenset[int]:
    """Where a run can enter. A way into the middle of a loop would hide the loop from LLVM."""
    targets = set(_targets(steps).values())
    return frozenset(
        address
        for address in steps
        if address in targets or address - 1 not in steps or steps[address - 1].jumps.constant
    )


def loops_of(steps: Mapping[int, LoweredBundle]) -> list[range]:
    """Give the addresses of each loop, from the shortest on."""
    loops = [range(to, at + 1) for at, to in _targets(steps).items() if 0 <= to <= at]
    return sorted(loops, key=len)


def innermost_loops(steps: Mapping[int, LoweredBundle]) -> list[range]:
    """Give the loops that hold no other, from the shortest on."""
    loops = loops_of(steps)
    return [a for a in loops if not any(b != a and b[0] in a and b[-1] in a for b in loops)]


def _targets(steps: Mapping[int, LoweredBundle]) -> dict[int, int]:
    return {
        address: step.target.constant
        for address, step in steps.items()
        if step.jumps.constant is not False and step.target.constant is not None
    }
