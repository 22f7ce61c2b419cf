"""Where the source's labels stand in the optimized program."""

from __future__ import annotations

from collections.abc import Sequence

from ipu_lang.optimizer.ir.blocks import Role
from ipu_lang.optimizer.output.layout import OutputBundle


def new_addresses(bundles: Sequence[OutputBundle]) -> dict[int, int]:
    """Map source addresses to the start of their block, or else to their first instruction.

    The label of a pipelined loop goes with its kernel.
    """
    starts: dict[int, int] = {}
    firsts: dict[int, int] = {}
    for address, bundle in enumerate(bundles):
        if bundle.block.role is Role.BODY:
            starts.setdefault(bundle.block.address, address)
        for item in bundle.instructions:
            if item.source:
                firsts.setdefault(item.source.address, address)
    return firsts | starts
