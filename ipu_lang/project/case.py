"""`Case`: the set-up and the expected results of one run."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from ipu_lang.diagnostics import Diagnostic, quoted
from ipu_lang.isa.values import LANES
from ipu_lang.project.hook import Hook
from ipu_lang.project.tensor_layout import Layout, RowFormat, Shape
from ipu_lang.project.tensor_tables import TensorTable
from ipu_lang.project.toml_file import KeyPath, TomlEntry
from ipu_lang.records import record
from ipu_lang.source import Span

if TYPE_CHECKING:
    from ipu_lang.project.kernel_toml.variants import Selection

WORD_MASK = 0xFFFF_FFFF


@record
class Case:
    """A case of `ipu.toml` or `kernel.toml`, or one made of flags or launch attributes.

    To run one: assemble `program` with `case=` this; refuse if `check_case` finds anything; set
    `mode` and `options`; write `load` in order, then `xmem_meta`, `cr` and `lr`; run; judge
    `expect`. Its hooks are called, and its `formulas` evaluated, before all that. With an `app`,
    that harness sets the machine up instead.
    """

    name: str = "default"
    program: Path | None = None
    """Absolute, like every path of a case."""
    isa: str | None = None
    """Only if the case itself names one; `settings_for` knows the other sources."""
    mode: str | None = None
    options: Mapping[str, object] = field(default_factory=dict)
    """Machine options as written; `Option.check` normalises them."""
    define: Mapping[str, object] = field(default_factory=dict)
    """For a library kernel, every parameter; change them only through `case_from_mapping`."""
    cr: Mapping[int, int] = field(default_factory=dict)
    """Unsigned 32-bit values, like those of `lr`."""
    lr: Mapping[int, int] = field(default_factory=dict)
    xmem_meta: Mapping[int, int] = field(default_factory=dict)
    load: tuple[Region, ...] = ()
    expect: tuple[Region, ...] = ()
    """Each has data."""
    unjudged: tuple[Region, ...] = ()
    """A library kernel's outputs that have no golden: show them, but judge nothing."""
    app: str | None = None
    """`MODULE:CLASS`, to be imported with `folder` first on the module path."""
    args: Mapping[str, object] = field(default_factory=dict)
    """The harness's keyword arguments as written; paths among them start at `folder`."""
    max_cycles: int | None = None
    check: bool = False
    """Whether the run-time checks are on."""
    optimize: bool | None = None
    """Only if the case itself says; `settings_for` adds the project's setting."""
    folder: Path | None = None
    """The folder of the file that defines the case, else the caller's."""
    notes: tuple[str, ...] = ()
    """What the user should be told once per run."""
    obstacles: tuple[Diagnostic, ...] = ()
    """Why a library kernel's case cannot run, though it may assemble."""
    allowed_crs: frozenset[int] | None = None
    """If set, a program that names any other CR is to be refused."""
    kernel: Selection | None = field(default=None, repr=False, compare=False)
    """What a library kernel's case was worked out from."""
    project: ProjectSettings | None = field(default=None, repr=False, compare=False)
    """If set, the settings to assemble with, in place of those that are on disk by then."""
    span: Span | None = field(default=None, compare=False)
    """Where the case is defined."""
    places: Mapping[KeyPath, TomlEntry] = field(default_factory=dict, repr=False, compare=False)
    """Where each setting was given, by keys like `("mode",)` and `("cr", 2)`."""
    format: RowFormat | None = None
    params: Mapping[str, object] = field(default_factory=dict)
    """Values for expressions and functions. The template sees them, unless `define` hides them."""
    formulas: Mapping[tuple[str, int], float | str] = field(default_factory=dict)
    """The registers given as floats or expressions, like `("cr", 4)`: 0 until evaluated."""
    hooks: bool = True
    """Whether a run calls the case's Python functions."""
    is_improvised: bool = False
    """Whether it runs without a hook of its set-up, so that not even a fault proves anything."""
    scramble: bool = False
    """Whether the registers start as garbage."""
    keeps_mask: bool = False
    """With `scramble`: the mask is garbage too, or what the previous stage left."""
    tables: Mapping[int, tuple[int, int]] | None = None
    """The first row and the row count of each XMEM table. With None, base CRs hold rows."""
    table_numbers: Mapping[str, int] | None = None
    """For a library kernel whose CRs hold table numbers, that of each tensor so far."""
    tensor_tables: tuple[TensorTable, ...] = ()
    """The tensors of a library kernel that its program reaches through a CR."""
    written: tuple[Mapping[str, Any], TomlEntry] | None = field(
        default=None, repr=False, compare=False
    )
    """The settings of a case of `ipu.toml`, should it turn out to extend a library kernel's."""

    @property
    def checked(self) -> bool:
        """Whether a run can pass, rather than end as "ran, not checked"."""
        return bool(self.expect) and not self.unjudged

    @property
    def files(self) -> list[Path]:
        """The program, its data and its goldens."""
        regions = self.load + self.expect
        functions = (region.function.file for region in regions if region.function)
        return [file for file in (self.program, *(r.file for r in regions), *functions) if file]

    def leaving_unjudged(self, reasons: Mapping[str, str]) -> Case:
        """Show the expected regions of these names without judging them, and note why."""
        notes = list(self.notes)
        for reason in dict.fromkeys(reasons.values()):
            names = ", ".join(quoted(name) for name in reasons if reasons[name] == reason)
            notes.append(f"no golden for {names}: {reason}")
        shown = (
            replace(region, file=None, function=None, compute=None, shape=region.shape or (LANES,))
            for region in self.expect
            if region.name in reasons
        )
        expect = tuple(region for region in self.expect if region.name not in reasons)
        return replace(self, expect=expect, unjudged=(*self.unjudged, *shown), notes=tuple(notes))


@record
class Region:
    """Data in XMEM from byte `address` on. A file is an array if it ends in `.npy`, else raw.

    Without a `format`, XMEM holds the elements back to back, little-endian and in C order.
    `dtype` is their type: an array is converted to it, and raw bytes are compared as it. It
    defaults to the array's own type, or `uint8`.

    With a `format`, the data is a tensor of floats (a raw file holds `dtype`, by default
    `float32`). It is packed by `layout` into rows of 128 lanes, and each row is encoded, with its
    metadata in NX8. To read it back, decode the rows and crop. With `held(a)` for that round
    trip, an expected tensor is compared as `held(golden)`.

    The data is the first of these that is set: `compute`; `file`; `seed` with `range`, for
    `ipu_emu.cases.tensor_layout.seeded`; `fill`, the value of every element.
    """

    name: str
    address: int
    file: Path | None = None
    dtype: str | None = None
    """A NumPy name, or `fp8` for the bytes of the mode's own FP8 format."""
    format: RowFormat | None = None
    shape: Shape | None = None
    """If set, an array must have exactly this shape, and a raw file is read as it."""
    layout: Layout = field(default_factory=Layout)
    seed: int | None = None
    range: tuple[float, float] = (-1.0, 1.0)
    fill: float | None = None
    held: bool = False
    """Store `held(data)`, which must be finite, so quantizing twice: a library kernel's input."""
    scratch: bool = False
    """Loaded for the program to overwrite, so no input to the run-time checks."""
    rtol: float = 0.0
    atol: float = 0.0
    """An element passes if `|got - want| <= atol + rtol * |want|`."""
    ulps: float = 0.0
    """In NX8, 1 or more replaces that test with `|got - want| <= ulps * step`, where `step` is
    the wider gap next to `want` among the values that its row's metadata allows."""
    span: Span | None = field(default=None, compare=False)
    snr: float | None = None
    """The lowest signal-to-noise ratio that passes, in dB, against the unrounded golden. Elements
    are then tested one by one only if `rtol`, `atol` or `ulps` is set too."""
    is_packed: bool = False
    """A library kernel's tensor that is taken as bare rows, and not through its layout."""
    function: Hook | None = None
    """The user's function that gives the data. A run turns it into `compute`."""
    compute: Callable[[], Any] | None = field(default=None, repr=False, compare=False)
    """Gives the array that a hook makes. The hook is called once, when it is first needed."""
    formulas: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """Its `row`, and a `shape` that has expressions. They give `address` and `shape`."""

    @property
    def has_data(self) -> bool:
        sources = (self.compute, self.file, self.function, self.seed, self.fill)
        return any(source is not None for source in sources)

    @property
    def is_untyped(self) -> bool:
        return not (self.file or self.dtype or self.format)

    @property
    def size(self) -> int | None:
        """Its bytes of XMEM, if its own fields tell. Raises `ValueError` if its layout does."""
        if self.shape is None:
            return None
        if self.format:
            return self.layout.rows(self.shape) * self.format.row_bytes
        bits = re.search("[0-9]+", self.dtype or "")
        return math.prod(self.shape) * int(bits[0]) // 8 if bits else None


class ProjectSettings(Protocol):
    """What a case needs of its `Project`, which in turn holds cases."""

    @property
    def isa(self) -> str | None: ...

    @property
    def optimize(self) -> bool: ...

    @property
    def include(self) -> tuple[Path, ...]: ...

    @property
    def define(self) -> Mapping[str, object]: ...

    @property
    def ignore(self) -> Mapping[str, Span]: ...

    @property
    def definitions(self) -> Mapping[str, Span]: ...

    def cases_of(self, program: Path) -> list[Case]: ...

    def errors_for(self, cases: Iterable[Case]) -> list[Diagnostic]: ...
