"""The search for the shortest initiation interval at which a loop can be pipelined."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import field
from functools import partial
from itertools import product

from ipu_lang.optimizer.ir.blocks import (
    Block,
    BlockId,
    Instr,
)
from ipu_lang.optimizer.ir.dependences import Dependence, loop_dependences
from ipu_lang.optimizer.ir.effects import UnsupportedError
from ipu_lang.optimizer.ir.instruction_selection import Selector
from ipu_lang.optimizer.pipelining.induction_variables import Induction
from ipu_lang.optimizer.pipelining.kernel import Kernel
from ipu_lang.optimizer.pipelining.loop_registers import (
    Sharing,
    ShortageError,
)
from ipu_lang.optimizer.pipelining.loops import Loop
from ipu_lang.optimizer.pipelining.modulo_scheduling import (
    MAX_STAGES,
    critical_cycle,
    modulo_schedule,
    resource_bound,
)
from ipu_lang.records import record


@record
class Recurrence:
    """The most telling link in a cycle of dependences that a shorter interval would break."""

    first: Instr
    second: Instr
    dependence: Dependence


Obstacle = str | UnsupportedError | Recurrence
"""What rules out a shorter interval. Text names a shortage."""


@record
class Pipeline:
    obstacle: Obstacle | None = None
    blocks: Mapping[BlockId, Block] = field(default_factory=dict)
    """Those that replace the loop, starting with its new entry. Empty if it stays."""


def pipeline(selector: Selector, loop: Loop, longest: int, *, may_alias: bool) -> Pipeline:
    """Try each interval from the resource bound up to `longest`."""
    body = loop.block.rewritten(lambda term: term.substitute(loop.constants))
    try:
        induction = Induction.of(body)
    except UnsupportedError as error:
        return Pipeline(error)
    merged = induction.merged(loop.entries)
    body = body.rewritten(lambda term: term.substitute(merged))
    instrs = body.instrs
    dependences = loop_dependences(
        selector.revision, instrs, induction.advance, MAX_STAGES, may_alias=may_alias
    )
    obstacle: Obstacle | None = None
    interval, _ = resource_bound(instr.source.operation.instruction for instr in instrs)
    while interval <= longest:
        if cycle := critical_cycle(len(instrs), dependences, interval):
            link = max(cycle, key=lambda d: (d.register is None, d.latency, d.distance))
            obstacle = Recurrence(instrs[link.first], instrs[link.second], link)
            interval = -(-sum(d.latency for d in cycle) // sum(d.distance for d in cycle))
            continue
        try:
            cycles = modulo_schedule(instrs, dependences, interval)
            if cycles is None:
                raise ShortageError("the order in which its instructions can use the slots")
            kernel = partial(Kernel, selector, loop, body, induction, cycles, interval)
            return Pipeline(obstacle, _allocated(kernel))
        except ShortageError as error:
            obstacle = str(error)
        interval += 1 + interval // 32
    return Pipeline(obstacle)


def _allocated(kernel_with: Callable[[Sharing], Kernel]) -> dict[BlockId, Block]:
    """Try the ways to allocate a kernel's LRs, the most readable first. Raises `ShortageError`."""
    shortages = []
    for replaces_test, sharing in product((False, True), Sharing):
        kernel = kernel_with(sharing)
        try:
            if kernel.allocate(replaces_test=replaces_test):
                return dict(kernel.blocks())
        except ShortageError as error:
            shortages.append(error)
    raise shortages[-1]
