"""`Case`: the set-up and the expected results of one run."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from ipu_lang.diagnostics import Diagnostic, did_you_mean, quoted
from ipu_lang.project.schema import Invalid, chosen
from ipu_lang.project.tensor_layout import Layout, RowFormat, Shape
from ipu_lang.project.toml_file import KeyPath, TomlEntry
from ipu_lang.source import NOWHERE, Span

if TYPE_CHECKING:
    from ipu_lang.isa import Revision
    from ipu_lang.project.kernel_toml.variants import Selection

WORD_MASK = 0xFFFF_FFFF


@dataclass(frozen=True)
class Case:
    """A case of `ipu.toml` or `kernel.toml`, or one made of flags or launch attributes.

    To run one: assemble `program` with `case=` this; refuse if `check_case` finds anything; set
    `mode` and `options`; write `load` in order, then `xmem_meta`, `cr` and `lr`; run; judge
    `expect`. With an `app`, that harness sets the machine up instead.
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
    """Each has a `file`."""
    unjudged: tuple[Region, ...] = ()
    """A library kernel's outputs that have no golden file: show them, but judge nothing."""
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

    @property
    def checked(self) -> bool:
        """Whether a run can pass, rather than end as "ran, not checked"."""
        return bool(self.expect) and not self.unjudged

    @property
    def files(self) -> list[Path]:
        """The program, its data and its goldens."""
        return [file for file in (self.program, *(r.file for r in self.load + self.expect)) if file]


@dataclass(frozen=True)
class Region:
    """Data in XMEM from byte `address` on. A file is an array if it ends in `.npy`, else raw.

    Without a `format`, XMEM holds the elements back to back, little-endian and in C order.
    `dtype` is their type: an array is converted to it, and raw bytes are compared as it. It
    defaults to the array's own type, or `uint8`.

    With a `format`, the data is a tensor of floats (a raw file holds `dtype`, by default
    `float32`). It is packed by `layout` into rows of 128 lanes, and each row is encoded, with its
    metadata in NX8. To read it back, decode the rows and crop. With `held(a)` for that round
    trip, an expected tensor is compared as `held(golden)`.

    The data is the first of these that is set: `file`; `seed` with `range`, for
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


def check_case(case: Case, revision: Revision) -> list[Diagnostic]:
    """Why a case cannot run on a revision. A setting from no file has a span with no path."""
    found = list(case.obstacles)
    for key, problem, remedy in _conflicts(case, revision):
        span = case.places[key].value if key in case.places else case.span
        found.append(Diagnostic("config", problem, span or NOWHERE, remedy))
    return found


def _conflicts(case: Case, revision: Revision) -> Iterator[tuple[KeyPath, str, str]]:
    where = f"in revision {revision.name}"
    if case.mode is not None:
        try:
            chosen(case.mode, revision.modes)
        except Invalid as error:
            yield ("mode",), f"there is no mode {quoted(case.mode)} {where}", error.remedy
    for name, value in case.options.items():
        if name not in revision.options:
            known = f"it has {', '.join(revision.options) or 'none'}"
            remedy = did_you_mean(name, revision.options) or known
            yield ("options", name), f"there is no option {quoted(name)} {where}", remedy
            continue
        try:
            revision.options[name].check(value)
        except ValueError as error:
            yield ("options", name), str(error), ""
    if case.xmem_meta and "xmem_meta" not in revision.places:
        yield ("xmem_meta", min(case.xmem_meta)), f"rows have no metadata {where}", ""
    mode = revision.modes.get(case.mode or revision.default_mode.name)
    for region in (*case.load, *case.expect):
        if mode and region.format and region.format.is_nx8 and not mode.scaled:
            problem = (
                f"{quoted(region.name)} has an NX8 format, but the mode is `{mode.name}` {where}"
            )
            yield ("mode",), problem, 'use `format = "fp32"` or a `dtype`'
    for index, fixed in revision.fixed_crs.items():
        if case.cr.get(index, fixed) != fixed:
            problem = f"cr{index} is fixed at {fixed} {where} and cannot be {case.cr[index]}"
            yield ("cr", index), problem, "use another CR"
