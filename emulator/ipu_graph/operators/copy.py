"""The `Copy` operator, which is an exchange and runs no kernel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ipu_graph.ir.handle import Handle
from ipu_graph.ir.recording import StateWrite, Step, current_recording
from ipu_graph.ir.views import Repeat
from ipu_graph.lowering.placement import is_state
from ipu_graph.lowering.primitives import check_alike
from ipu_graph.operators.base import Gaps
from ipu_graph.operators.built_in import BuiltIn, is_staged
from ipu_graph.shapes import DTYPES, Array
from ipu_graph.staging import states
from ipu_graph.staging.selection import copy


class Copy(BuiltIn):
    """`Copy.step(src)` lays any view out anew. `Copy.step(src, dst)` writes to a view of a state.

    A bound on either operand applies to both.
    """

    def build(self, src: Handle, dst: Handle | None = None) -> Handle:
        rows = src.reshape(src.shape or 1)
        spread = self._spread(rows)
        return spread.join(spread.deal(rows, copy=True)).reshape(src.shape)

    def lower(self, src: Handle, dst: Handle | None = None) -> Handle:
        return copy(self._at, src, self.format and self._at.format)

    def reference(self, src: Array) -> Array:
        return np.array(src)

    def _record(self, handles: Sequence[Handle], with_gaps: Gaps) -> Any:
        if len(handles) == 1:
            return super()._record(handles, with_gaps)
        recording, (src, dst) = current_recording(), _matched(*handles)
        if recording.open_step:
            raise TypeError("only a body can write to a state; an operator returns its results")
        if (self.tiles or self.num_tiles) and self.resolved().tiles != dst.tiles:
            raise ValueError(f"Copy writes to a state on the tiles {dst.tiles}, and to no others")
        op = replace(self, tiles=dst.tiles).resolved()

        def build() -> Sequence[Handle]:
            recording.add(StateWrite(src, dst))
            if is_staged():
                states.write(op._at, src, dst)
            return ()

        recording.add_step(Step(op, self.name, dst.tiles, (dst, src)), build)
        return dst


def _matched(src: Handle, dst: Handle) -> tuple[Handle, Handle]:
    if not is_state(dst):
        source = dst.view.source
        raise TypeError(f"Copy can write only to a state, not to the {source.role} `{source.name}`")
    if any(isinstance(move, Repeat) for move in dst.view.moves):
        raise TypeError("Copy cannot write to a broadcast view, whose rows are all the same row")
    check_alike("Copy", (src, dst), DTYPES)
    bounded = src.bound is not None or dst.bound is not None
    # With a bound, only the valid rows must fit, and each call checks that.
    if src.ndim != dst.ndim or src.shape[bounded:] != dst.shape[bounded:]:
        raise ValueError(f"Copy cannot write {src} to {dst}")
    if src.shares_bound(dst):
        return src, dst
    if dst.bound is None:
        return src, dst.bounded(src.valid)
    if src.bound is None:
        return src.bounded(dst.valid), dst
    raise ValueError(f"Copy needs operands with the same bound, not {src} and {dst}")
