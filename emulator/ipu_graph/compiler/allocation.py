"""Memory allocation: the XMEM address of each buffer on its tiles.

Constants, states and outputs keep theirs. The other buffers share the rest by lifetime. Weights
that do not fit are streamed: each is copied in before its first use, and shares in the same way.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ipu_graph.compiler.ordering import Stretch
from ipu_graph.errors import CompileError
from ipu_graph.ir.recording import Action, Download, Exchange, Launch, StateWrite
from ipu_graph.ir.target import needs_nx8
from ipu_graph.ir.views import Buffer, Tensor, View
from ipu_graph.shapes import LINE_BYTES, TILE_LINES, ShapedArray, pitch


@dataclass(frozen=True)
class BufferRegion:
    name: str
    role: str
    """`constant`, `state`, `output` or `working`."""
    lines: range


@dataclass(frozen=True)
class TileLayout:
    regions: tuple[BufferRegion, ...]

    @property
    def peak_bytes(self) -> int:
        return max((region.lines.stop for region in self.regions), default=0) * LINE_BYTES


@dataclass(frozen=True)
class Allocation:
    first_lines: Mapping[Buffer, int]
    tiles: Mapping[int, TileLayout]
    dropped: frozenset[Exchange]
    """The copies whose target could take the place of their source."""


@dataclass(eq=False)
class _Room:
    """What a buffer needs, with all that lie within it. Times count actions."""

    buffer: Buffer
    role: str
    first: int
    last: int
    limit: int = TILE_LINES
    """The line before which it must end for its kernels to reach it."""
    start: int = 0
    tiles: frozenset[int] = field(init=False)

    def __post_init__(self) -> None:
        self.tiles = frozenset(self.buffer.tiles)

    @property
    def stop(self) -> int:
        return self.start + self.buffer.lines

    def meets(self, other: _Room) -> bool:
        take_turns = self.role == other.role == "working" and (
            self.last < other.first or other.last < self.first
        )
        return not take_turns and not self.tiles.isdisjoint(other.tiles)


def allocate(graph: str, order: Sequence[Stretch], *, streams: bool) -> Allocation:
    """Raises `CompileError` if a tile has no room."""
    actions = [action for stretch in order for action in stretch.actions]
    rooms: dict[Buffer, _Room] = {}
    offsets: dict[Buffer, tuple[Buffer, int]] = {}
    for time, buffer, action in _uses(order):
        root, _ = offsets[buffer] = buffer.root()
        role = "working" if streams and root.role == "constant" else root.role
        room = rooms[root] = rooms.get(root) or _Room(root, role, time, time)
        room.last = time
        if isinstance(action, Download) and room.role == "working":
            room.role = "output"
        if isinstance(action, Launch):
            room.limit = min(room.limit, TILE_LINES // pitch(action.dtype) - action.lookahead)
    dropped = frozenset(
        action
        for time, action in enumerate(actions)
        if isinstance(action, Exchange) and action.dispensable and _took_over(action, time, rooms)
    )
    placed = _first_fit(graph, list(dict.fromkeys(rooms.values())))
    regions: dict[int, list[BufferRegion]] = {}
    for room in sorted(placed, key=lambda room: room.start):
        region = BufferRegion(room.buffer.name, room.role, range(room.start, room.stop))
        for tile in room.tiles:
            regions.setdefault(tile, []).append(region)
    return Allocation(
        {buffer: rooms[root].start + line for buffer, (root, line) in offsets.items()},
        {tile: TileLayout(tuple(regions[tile])) for tile in sorted(regions)},
        dropped,
    )


def _uses(order: Sequence[Stretch]) -> Iterator[tuple[int, Buffer, Action | None]]:
    """In order of time. A check reads a step's inputs before it and its results after it."""

    def held(*views: View) -> list[Buffer]:
        return [s for view in views if isinstance(s := view.lowered().source, Buffer)]

    time = 0
    for stretch in order:
        step = stretch.step
        yield from ((time, buffer, None) for buffer in held(*(h.view for h in step.inputs)))
        for action in stretch.actions:
            match action:
                case Launch():
                    buffers = list(action.buffers.values())
                case Exchange():
                    buffers = [*held(action.source), action.target]
                case StateWrite():
                    buffers = held(action.source.view, action.target.view)
                case Download():
                    buffers = held(action.source.view)
                case _:
                    buffers = []
            yield from ((time, buffer, action) for buffer in buffers)
            time += 1
        if stretch.is_last:
            end = time - bool(stretch.actions)
            yield from ((end, buffer, None) for buffer in held(*(h.view for h in step.results)))


def with_streamed_weights(order: Sequence[Stretch]) -> list[Stretch]:
    """Copy each constant in before the first step that uses it."""
    loaded: set[Buffer] = set()
    streamed = []
    for stretch in order:
        used = dict.fromkeys(buffer.root()[0] for _, buffer, _ in _uses([stretch]))
        new = [buffer for buffer in used if buffer.data is not None and buffer not in loaded]
        loaded.update(new)
        weights = (Tensor("weight", b.name, b.shape, b.dtype, b.data) for b in new)
        loads = [
            Exchange(View(weight), buffer) for weight, buffer in zip(weights, new, strict=True)
        ]
        streamed.append(replace(stretch, actions=[*loads, *stretch.actions]))
    return streamed


def _took_over(copy: Exchange, time: int, rooms: dict[Buffer, _Room]) -> bool:
    """Give a copy's target the room of its source, if nothing needs that afterwards."""
    source = copy.source.source
    assert isinstance(source, Buffer)
    (root, line), new = source.root(), rooms[copy.target]
    old = rooms[root]
    if old.role != "working" or old.last > time or line:
        return False
    old.role, old.last, old.limit = new.role, new.last, min(old.limit, new.limit)
    rooms[copy.target] = old
    return True


def _first_fit(graph: str, rooms: list[_Room]) -> list[_Room]:
    # What int8 kernels use goes first, as they reach only the start of XMEM.
    rooms.sort(key=lambda room: (room.limit > TILE_LINES // 2, room.role == "working"))
    for count, room in enumerate(rooms):
        others = sorted(filter(room.meets, rooms[:count]), key=lambda other: other.start)
        for other in others:
            if other.start < room.stop:
                room.start = max(room.start, other.stop)
        if room.stop > room.limit:
            raise CompileError(_no_room(graph, room, others))
    return rooms


def _no_room(graph: str, room: _Room, others: list[_Room]) -> str:
    buffer = room.buffer
    shard = ShapedArray(buffer.shard, buffer.dtype)
    tile = min(room.tiles & others[-1].tiles if others else room.tiles)
    return (
        f"{graph}: tile {tile} has no room for `{buffer.name}`, {shard}: "
        f"it takes {buffer.lines * LINE_BYTES:,} bytes after {room.start * LINE_BYTES:,} in use, "
        f"and its kernels can address {room.limit * LINE_BYTES:,}; {_advice(room, others)}"
    )


def _advice(room: _Room, others: list[_Room]) -> str:
    largest = max([room, *others], key=lambda other: other.buffer.lines).buffer
    streaming = needs_nx8("cutting tensors of any size to fit")
    if largest.is_replicated:
        return f"each tile gets all of `{largest.name}`, so more tiles do not help; {streaming}"
    return f"spread the work over more tiles with `num_tiles` or `tiles`; {streaming}"
