"""Symbolic values: vectors whose lanes are lanes of interned terms."""

from __future__ import annotations

from collections.abc import Hashable

Run = tuple[int, int, int]
"""Consecutive lanes of one term: the term's number, the first lane, and the count."""

Symbolic = tuple[Run, ...]
"""A vector, or a scalar as one lane. Adjacent runs are merged, so equal values are equal tuples."""

Result = Symbolic | int
"""What a node evaluates to. Integers and truths that do not depend on data are concrete."""


class Terms:
    """An interning table. Two values with the same terms are equal for all data."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        self._integers: dict[int, int] = {}

    def __len__(self) -> int:
        return len(self._numbers)

    def number(self, key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def term(self, key: Hashable, lanes: int) -> Symbolic:
        return ((self.number(key), 0, lanes or 1),)

    def as_lanes(self, value: Result) -> Symbolic:
        """Give a concrete integer a term, so that a vector can hold it."""
        if isinstance(value, tuple):
            return value
        number = self.number(("integer", value))
        self._integers[number] = value
        return ((number, 0, 1),)

    def as_scalar(self, lane: Symbolic) -> Result:
        """Undo `as_lanes`."""
        return self._integers.get(lane[0][0], lane)


def cut(vector: Symbolic, start: int, count: int) -> Symbolic:
    """Take `count` lanes from `start` on, or as many as there are."""
    runs = []
    for term, first, length in vector:
        if start < length and count > 0:
            taken = min(length - start, count)
            runs.append((term, first + start, taken))
            count -= taken
        start = max(start - length, 0)
    return tuple(runs)


def join(left: Symbolic, right: Symbolic) -> Symbolic:
    if left and right:
        (term, first, length), (other, following, more) = left[-1], right[0]
        if term == other and first + length == following:
            return (*left[:-1], (term, first, length + more), *right[1:])
    return left + right


def splice(vector: Symbolic, size: int, start: int, data: Symbolic, count: int) -> Symbolic:
    """Replace `count` of a vector's `size` lanes, from `start` on."""
    if count == size:
        return data
    return join(join(cut(vector, 0, start), data), cut(vector, start + count, size))


class SymbolicStorage:
    """A register or a memory, in blocks. A block that nothing wrote holds its initial term."""

    def __init__(self, initial: int, block_size: int) -> None:
        self._initial, self._block_size = initial, block_size
        self._blocks: dict[int, Symbolic] = {}

    def read(self, start: int, count: int) -> Symbolic:
        index, offset = divmod(start, self._block_size)
        if not offset and count == self._block_size:
            return self._block(index)
        here = min(count, self._block_size - offset)
        lanes = cut(self._block(index), offset, here)
        return lanes if here == count else join(lanes, self.read(start + here, count - here))

    def write(self, start: int, data: Symbolic, count: int) -> None:
        index, offset = divmod(start, self._block_size)
        here = min(count, self._block_size - offset)
        head = data if here == count else cut(data, 0, here)
        self._blocks[index] = splice(self._block(index), self._block_size, offset, head, here)
        if here < count:
            self.write(start + here, cut(data, here, count), count - here)

    def equals(self, other: SymbolicStorage) -> bool:
        indices = self._blocks.keys() | other._blocks.keys()
        return all(self._block(index) == other._block(index) for index in indices)

    def _block(self, index: int) -> Symbolic:
        size = self._block_size
        return self._blocks.get(index) or ((self._initial, index * size, size),)
