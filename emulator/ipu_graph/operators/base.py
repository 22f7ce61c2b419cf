"""`Operator`: the base class, with its fields, its choice of tiles and its recording."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, Field, dataclass, field, fields, replace
from typing import Any, ClassVar, Self, cast, dataclass_transform

from ipu_graph.frontend.compiled import run_once
from ipu_graph.ir.device import IpuDevice, Tiles, current_device, tile_ids
from ipu_graph.ir.handle import Handle
from ipu_graph.ir.per_call_values import Count, Scratchpad, Values, term_of
from ipu_graph.ir.recording import Step, current_recording, in_body
from ipu_graph.ir.sharded import as_handle
from ipu_graph.lowering.placement import Spread
from ipu_graph.shapes import Array, integer
from ipu_graph.verify import Tolerance
from ipu_lang.project.headers.launch_values import Term

Gaps = Callable[[Sequence[Any]], list[Any]]
"""Puts None back among the operands, where an optional one was left out."""


def param(default: Any = MISSING) -> Any:
    """A field that states the problem. One with no default must be given, or inferred."""
    required = default is MISSING
    return field(default=None if required else default, metadata={"required": required})


def tunable(default: Any = None) -> Any:
    """A field that says how the problem is mapped onto the device."""
    return field(default=default)


class _Step:
    """`Op.step(*handles, **fields)`, which on an instance keeps that one's other fields."""

    def __get__(self, op: Operator | None, cls: type[Operator]) -> Callable[..., Any]:
        def step(*handles: Any, **given: Any) -> Any:
            if not in_body():
                name = cls.__name__
                raise TypeError(f"{name}.step is for a body; elsewhere write {name}()(arrays)")
            known = {entry.name for entry in fields(cls)}
            chosen = {name: value for name, value in given.items() if name in known}
            operands = {name: value for name, value in given.items() if name not in known}
            return (replace(op, **chosen) if op else cls(**chosen))(*handles, **operands)

        return step


@dataclass_transform(kw_only_default=True, frozen_default=True)
@dataclass(frozen=True, kw_only=True)
class Operator:
    """A subclass declares its fields with `param` and `tunable`, and defines:

    - `build(*handles)`, which records tile API calls on whole handles and returns the result;
    - `reference(*arrays)`, which is the same in NumPy, on the valid rows;
    - `tolerance()`, unless the two agree exactly.
    """

    num_tiles: int | None = tunable()
    """Run on the tiles from 0 up to this."""
    tiles: Sequence[int] | None = tunable()
    """Run on these. With neither, follow the first operand that is on tiles, or take tile 0."""

    build: ClassVar[Callable[..., Any]]
    reference: ClassVar[Callable[..., Any]]
    step: ClassVar[_Step] = _Step()
    is_sum: ClassVar[bool] = False
    """Whether its terms may cancel, so that its error is relative to their magnitudes."""

    _valid = cast("Count | None", None)
    """Set on the copy that a step keeps. An annotation would make it one of the user's fields."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        declared = {name: Any for name, value in vars(cls).items() if isinstance(value, Field)}
        cls.__annotations__ = {**declared, **inspect.get_annotations(cls)}
        dataclass(frozen=True, kw_only=True)(cls)

    def __post_init__(self) -> None:
        for name in (entry.name for entry in fields(self)):
            if isinstance(value := getattr(self, name, None), Scratchpad):
                raise TypeError(f"{self.name}: {name} is fixed in an image, but `{value}` is not")
        if self.num_tiles is not None and integer(self.num_tiles, "num_tiles") < 1:
            raise ValueError(f"{self.name} needs at least one tile, not {self.num_tiles}")
        if self.tiles is not None:
            object.__setattr__(self, "tiles", ids := tile_ids(self.tiles))
            if self.num_tiles not in (None, len(ids)):
                raise ValueError(f"{self.name}: num_tiles is {self.num_tiles}, but tiles is {ids}")

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def valid(self) -> Count:
        """In `build`: how many entries of the first operand's axis 0 count in this call."""
        if self._valid is None:
            raise AttributeError(f"{self.name}.valid is known only in build")
        return self._valid

    def tolerance(self) -> Tolerance:
        return Tolerance.exact()

    def infer(self, *handles: Handle) -> Mapping[str, Any]:
        """Check the operands, and give the params that follow from them."""
        has_size = any(entry.name == "size" for entry in fields(self))
        return {"size": handles[0].size} if has_size and handles else {}

    def bound(self, *handles: Handle) -> Term | None:
        """The bound of a result as long as a bounded operand. By default it is the first one's."""
        return next((handle.bound for handle in handles if handle.bound is not None), None)

    def resolved(self, dev: IpuDevice | None = None) -> Self:
        """A copy in which the tiles are filled in."""
        ids = self.tiles or range(self.num_tiles or 1)
        # A step's tiles were checked when it was recorded, and its device may have gone since.
        if dev or not self.tiles:
            ids = (dev or current_device()).checked(ids)
        return replace(self, tiles=ids, num_tiles=len(ids))

    def __call__(self, *operands: Any, **named: Any) -> Any:
        """In a body, record a step. Anywhere else, run on arrays."""
        given = self._in_order(operands, named)
        present = [operand for operand in given if operand is not None]

        def with_gaps(items: Sequence[Any]) -> list[Any]:
            remaining = iter(items)
            return [None if operand is None else next(remaining) for operand in given]

        if not in_body():
            return run_once(self.name, lambda *handles: self(*with_gaps(handles)), present)
        return self._record([as_handle(operand) for operand in present], with_gaps)

    def _lowering(self) -> Callable[..., Any] | None:
        """Give the method that takes the place of `build` on the current device, if one does."""
        return None

    def _multiplies(self, *handles: Handle) -> Count:
        """Count those that a product cannot do without, from its operands and then its result."""
        return 0

    def _in_order(self, operands: Sequence[Any], named: Mapping[str, Any]) -> tuple[Any, ...]:
        """An optional operand that is left out before another is None."""
        try:
            bound = inspect.signature(self._lowering() or self.build).bind(*operands, **named)
        except TypeError as error:
            raise TypeError(f"{self.name}: {error}") from None
        defaults = bound.signature.parameters.items()
        bound.arguments |= {
            n: None for n, p in defaults if p.default is None and n not in bound.arguments
        }
        given = list(bound.args)
        while given and given[-1] is None:
            given.pop()
        return tuple(given)

    def _record(self, handles: Sequence[Handle], with_gaps: Gaps) -> Any:
        op = self._fitted(handles)

        def build() -> list[Handle]:
            if lower := op._lowering():
                return [lower(*with_gaps(handles))]
            bound = op.bound(*handles)
            lengths = {handle.shape[:1] for handle in handles if handle.bound is not None}
            built = op.build(*with_gaps([handle.whole() for handle in handles]))
            results = [as_handle(result) for result in _as_tuple(built)]
            return [replace(r, bound=bound) if r.shape[:1] in lengths else r for r in results]

        def reference(arrays: Sequence[Array], _: Values) -> Sequence[Array]:
            if not hasattr(op, "reference"):
                raise NotImplementedError(f"{op.name} defines no reference")
            return _as_tuple(op.reference(*with_gaps(arrays)))

        step = Step(op, op.name, op._tiles, handles, reference, op.tolerance, op.is_sum)
        results = current_recording().add_step(step, build)
        step.multiplies = term_of(op._multiplies(*handles, *results))
        return results[0] if len(results) == 1 else tuple(results)

    def _fitted(self, handles: Sequence[Handle]) -> Self:
        """The copy that a step keeps, with all its fields known."""
        inferred = dict(self.infer(*handles))
        for name, value in inferred.items():
            if (stated := getattr(self, name)) is not None and stated != value:
                raise ValueError(f"{self.name}: {name} is {stated}, but the operands imply {value}")
        if self.tiles is None and self.num_tiles is None:
            inferred["tiles"] = next((handle.tiles for handle in handles if handle.tiles), None)
        op = replace(self, **inferred).resolved(current_device())
        for entry in fields(op):
            if entry.metadata.get("required") and getattr(op, entry.name) is None:
                raise TypeError(f"{self.name} needs the param `{entry.name}`")
        bounded = [handle for handle in handles if handle.bound is not None] or handles
        valid = bounded[0].valid if bounded and bounded[0].ndim else 1
        object.__setattr__(op, "_valid", valid)
        return op

    def _check_one_bound(self, first: Handle, second: Handle) -> None:
        if not first.shares_bound(second):
            raise ValueError(
                f"{self.name} needs operands with the same bound, not {first} and {second}"
            )

    @property
    def _tiles(self) -> Tiles:
        return tuple(self.tiles or ())

    def _spread(self, like: Handle) -> Spread:
        return Spread.of(like, self._tiles, self.valid)


def _as_tuple(results: Any) -> tuple[Any, ...]:
    return tuple(results) if isinstance(results, tuple | list) else (results,)
