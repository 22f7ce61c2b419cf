"""Revision 2026.10: the block-scaled NX8 format, CR halves, precise faults and sticky flags."""

from __future__ import annotations

import struct
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from ipu_lang.isa.formats import nx8
from ipu_lang.isa.formats.cr_words import DS_LAYOUT, QF_LAYOUT
from ipu_lang.isa.operands import (
    Field,
    Operand,
    OperandType,
    keywords,
    named,
    number,
    unpack,
)
from ipu_lang.isa.registers import Mode, Option, Place, Register, contents, real
from ipu_lang.isa.revision import (
    Dialect,
    Hazard,
    Pipeline,
    Retired,
    Slot,
    TableUnit,
    by_name,
)
from ipu_lang.isa.revisions import activations, common, datapath
from ipu_lang.isa.revisions.activations import ACTIVATIONS, activate
from ipu_lang.isa.revisions.common import FP32, R_MASK
from ipu_lang.isa.revisions.datapath import LR, MULT_RES, R_ACC, R_CYCLIC, R, stored
from ipu_lang.isa.revisions.derivation import Moved, derive
from ipu_lang.isa.revisions.port_2026_08_to_2026_10 import RULES
from ipu_lang.isa.revisions.r2026_08 import ISA as PARENT
from ipu_lang.isa.semantics import CautionKind, Cycle, NoteKind
from ipu_lang.isa.values import (
    BOOL,
    F32,
    F64,
    I32,
    LANE_INDEX,
    LANES,
    MASK,
    U8,
    U16,
    U32,
    Value,
    any_of,
    bitcast,
    blend,
    const,
    convert,
    either,
    element,
    finite,
    insert,
    is_nan,
    libm,
    part,
    select,
    shared,
    signed,
    splat,
    sqrt,
    total,
    window,
)
from ipu_lang.records import record

# ---- State

CR = replace(common.CR, reset=struct.pack("<2I52xI", 0, 1, 0x1080))
R_META = Register("r_meta", "The metadata of the rows in `r0` and `r1`.", U16, 2)
R_CYCLIC_META = Register("r_cyclic_meta", "The metadata of each quarter of the ring.", U16, 4)
AAQ_LUT = Register("aaq_lut", "The activation table. Nothing reads it yet.", U8, 550)
FLAGS = Register("flags", "The sticky arithmetic flags.", U8, 1, parts=("flags",))
XMEM = datapath.xmem(512 << 20)
XMEM_META = Register("xmem_meta", "The metadata of each `nx8` row.", U16, 16384, memory=True)
TABLE_COUNT = 16
TABLES = Register("tables", "The extent of each table.", U32, 2 * TABLE_COUNT, host_only=True)

NX8 = Mode(
    "nx8", "Bytes that share a scale per row: the hardware's format.", U8, F32, scaling=nx8.SCALING
)


def row_count(mode: Mode) -> int:
    return XMEM_META.count if mode is NX8 else XMEM.size // 512


def activation_name(value: object) -> str | None:
    if value is not None and value not in ACTIVATIONS:
        raise ValueError(f"choose {', '.join(ACTIVATIONS)}")
    return None if value is None else str(value)


def fault_numbers(value: Iterable[str]) -> tuple[str, ...]:
    numbers = {value} if isinstance(value, str) else set(value)
    if not numbers <= {"F-1", "F-9"}:
        raise ValueError("only F-1 and F-9 can be disabled")
    return tuple(sorted(numbers))


BAD_FORMAT = Hazard("bad-operand", 2)
BAD_RING_INDEX = Hazard("bad-operand", 3, "F-4")
BAD_RESHAPE = Hazard("bad-operand", 4, "F-5")
XMEM_RANGE = Hazard("xmem-range", 5, "F-6")
BAD_DATA = Hazard("bad-operand", 6)
NO_FUNCTION = Hazard("bad-mode", 6)
NOT_IN_HARDWARE = Hazard("bad-mode", -1)

_STORES = "it stores the row itself"

TABLE = derive(
    PARENT,
    "2026.10",
    "The block-scaled NX8 format, CR halves, precise faults and sticky flags.",
    RULES.renames,
    word_bytes=28,
    hardware_word_bytes=24,
    slots=(
        Slot("cond", Field(208, 184), Field(208, 206), "NOP"),
        Slot("lr", Field(183, 164), Field(183, 180), "NOP"),
        Slot("lr", Field(163, 144), Field(163, 160), "NOP", shift=20),
        Slot("lr", Field(143, 124), Field(143, 140), "NOP", shift=40),
        Slot("load", Field(123, 110), Field(123, 122), "NOP", counter="xmem_reads"),
        Slot("mult", Field(109, 81), Field(109, 107), "NOP", counter="mult_active_cycles"),
        Slot("acc", Field(80, 63), Field(80, 77), "NOP", counter="acc_active_cycles"),
        Slot("aaq", Field(62, 40), Field(62, 61), "NOP", counter="xmem_writes"),
        Slot("aaq_exact", Field(39, 22), Field(39, 39), "NOP", 0, "xmem_writes", hardware=False),
        Slot("break", Field(21, 0), Field(21, 20), "NOP", hardware=False),
    ),
    order=("break", "lr", "load", "mult", "acc", "aaq", "aaq_exact", "cond"),
    registers=(
        *(LR, CR, R, R_META, R_CYCLIC, R_CYCLIC_META, R_MASK, MULT_RES, R_ACC, AAQ_LUT, FLAGS),
        *(XMEM, XMEM_META),
    ),
    modes=by_name(NX8, FP32),
    options=by_name(
        common.ELU_ALPHA,
        Option("window_a", "Where `window` starts to give 1.", 0.0, real),
        Option("window_b", "Where `window` gives 0 again.", 0.1, real),
        Option("generic", "The activation that `generic` computes.", None, activation_name),
        Option("disabled_faults", "Faults to ignore: `F-1`, `F-9`.", (), fault_numbers),
    ),
    fixed_crs={0: 0, 1: 1},
    fixed_crs_refuse=True,
    idles=False,
    counts_per_run=True,
    zero_is_unlimited=True,
    flags=("acc_overflow", "nan_result", "quant_saturation"),
    bad_encoding=Hazard("bad-encoding", 0, "F-1"),
    pc_range=Hazard("pc-range", 0, "F-2"),
    lr_conflict=Hazard("lr-conflict", 1, "F-3"),
    cycle_limit=Hazard("cycle-limit", 0, "F-9"),
    dialect=Dialect(local_labels=True, declared_parameters=True, vertices=True),
    packed={"ds": DS_LAYOUT, "qf": QF_LAYOUT},
    pipeline=Pipeline(tables=(AAQ_LUT.name,)),
    tables=TableUnit(TABLES, row_count),
    retired={
        **{f"{b}.U": Retired(f"{b}.S", "it is signed") for b in ("BLT", "BGE", "BGT", "BLE")},
        **RULES.retired(_STORES),
        **dict.fromkeys(
            ("ST.ACC", "ST.AAQ", "XMEM.STORE_AAQ_RESULT", "AAQ"),
            Retired("ACTIVATE.QUANTIZE", _STORES),
        ),
    },
    trace_header={
        "schema_version": "1.1.0",
        "isa_digest": "b2c6f0be6d069626fb447e271b7ccbf5eadf3579eef718a10f824f16cb7f8599",
    },
)
ISA = TABLE.revision
instruction, revised, keep = ISA.instruction, TABLE.revised, TABLE.keep

for _slot, _opcode in (common.NOP_OPCODES | {"aaq_exact": 0}).items():
    ISA.nop("NOP", _slot, _opcode, common.NOP_DOC)

# ---- Operand types


def halves(half: int) -> list[Place]:
    return [replace(cr, name=f"{cr.name}.{'LH'[half]}", half=half) for cr in CR.places]


C = named("C", common.C.summary, CR.places)
LC = named("LC", common.LC.summary, LR.places, CR.places)
S = named("S", "an LR, a CR or half of a CR", LR.places, CR.places, halves(0), halves(1))
H = named("H", "half of a CR (`cr2.L`, `cr2.H`)", *zip(halves(0), halves(1), strict=True))
SKIP = OperandType(
    "SKIP", "a number from 0 to 7, or an LR", dict(enumerate(LR.places, start=8)), range(8)
)
SEG = number("SEG", 0, 4)
QFN = keywords("QFN", ("identity", "relu", "relu6", "reciprocal", "rsqrt", "exp2", "generic"))
FN = keywords("FN", ACTIVATIONS)

DS = Operand("ds", H, "the dstructure: valid elements, groups and pad")
QF = Operand("qf", H, "the NX8 format: width, exponent bits and sign")


@record(eq=False)
class DsFields:
    valid: Value
    """Elements in each group."""
    log_groups: Value
    pad: Value
    valid_groups: Value

    @classmethod
    @shared
    def of(cls, word: Value) -> DsFields:
        return cls(*unpack(word, DS_LAYOUT))

    @cached_property
    def groups(self) -> Value:
        return 1 << self.log_groups

    @cached_property
    def is_legal(self) -> Value:
        fits = (self.valid <= LANES >> self.log_groups) & (self.valid_groups <= self.groups)
        return fits & (self.valid_groups >= 1) & self.pad.ne(3)

    @cached_property
    def active(self) -> Value:
        log_size = 7 - self.log_groups
        in_group = (LANE_INDEX & (1 << log_size) - 1) < self.valid
        return in_group & (LANE_INDEX >> log_size < self.valid_groups)


def dstructure(m: Cycle, half: Place) -> DsFields:
    """The fields of a `ds` operand. All must be legal, whichever the instruction uses."""
    word = m.old(half) & 0xFFFF
    message = f"{half.name} holds {{word:#06x}}, which is not a legal DS (0x1080 is all lanes)"
    m.require(DsFields.of(word).is_legal, BAD_FORMAT, message, word=word)
    return DsFields.of(word)


def number_format(m: Cycle, half: Place) -> Value | None:
    """The word in a `qf` operand; None in `fp32`, which does not look at it."""
    if m.mode is not NX8:
        return None
    word = m.old(half) & 0xFFFF
    message = f"{half.name} holds {{word:#06x}}, which is not a legal QF (0x0148 is e4)"
    m.require(nx8.Format.of(word).is_legal, BAD_FORMAT, message, word=word)
    return word


# ---- cond, lr and break

for _name in ("BEQ", "BNE", "BLT", "BGE"):
    keep(_name, (195, 190, S), (189, 184, S), (205, 196))
keep("BR", (195, 190, S))
keep("BKPT")
common.branch_shorthands(ISA, ".S")

keep("SET", (171, 168), (179, 172, S))
keep("ADD", (171, 168), (167, 164), (179, 172, S))
keep("SUB", (171, 168), (167, 164), (179, 172, S))
keep("INCR_MOD_POW2", (171, 168), (179, 172, S), (167, 164))
keep("INC", (171, 168), (179, 172))
keep("DEC", (171, 168), (179, 172))
keep("ADDB", (171, 168), (179, 172, S))
keep("ADDBI", (171, 168), (179, 172))

keep("BREAK")
keep("BREAK.IFEQ", (3, 0), (19, 4))

# ---- load

SOURCE_ROW: tuple[Moved, ...] = ((117, 114), (121, 118, C))


def row_at(m: Cycle, offset: Place, base: Place) -> Value:
    distance, origin = m.new(offset), m.old(base)
    if m.setup.has_tables:
        origin = table_start(m, base, origin, distance)
    # A table can pass the last row, if the host has changed the mode since it bound the table.
    return common.checked_sum(m, distance, origin, row_count(m.mode), XMEM_RANGE)


def table_start(m: Cycle, base: Place, table: Value, offset: Value) -> Value:
    """The first row of a table, which must be bound and have a row at `offset`."""
    extents, entry = contents(TABLES.storage(m.mode)), (table & TABLE_COUNT - 1) * 2
    first, count = element(extents, entry), element(extents, entry + 1)
    message = f"table {{table}}, which {base.name} names, is not bound"
    m.require((table < TABLE_COUNT) & count.ne(0), XMEM_RANGE, message, table=signed(table))
    message = "offset {offset} is outside table {table}, whose offsets go from 0 to {last}"
    values = {"offset": signed(offset), "table": table, "last": count - 1}
    m.require(offset < count, XMEM_RANGE, message, **values)
    m.note(NoteKind.TABLE, table)
    return m.note(NoteKind.TABLE_START, first)


def load_row(m: Cycle, offset: Place, base: Place) -> tuple[Value, Value]:
    row = row_at(m, offset, base)
    return m.load(XMEM, row * LANES, LANES), m.load(XMEM_META, row) if m.mode is NX8 else const(0)


def first_bytes(m: Cycle, offset: Place, base: Place) -> Value:
    return bitcast(m.load(XMEM, row_at(m, offset, base) * LANES, LANES // m.mode.element.size), U8)


@revised("LDR_MULT_REG", (113, 110), *SOURCE_ROW)
def ld_mult(m: Cycle, dest: Place, offset: Place, base: Place) -> None:
    """Load a row and its metadata into `r0` or `r1`. A multiply sees it from the next bundle on."""
    elements, meta = load_row(m, offset, base)
    m.write(dest, elements)
    m.write(R_META, meta, at=dest.start // LANES)


@revised("LDR_CYCLIC_MULT_REG", *SOURCE_ROW, (113, 110))
def ld_mult_cyclic(m: Cycle, offset: Place, base: Place, index: Place) -> None:
    """Load a row and its metadata into a quarter of `r_cyclic`.

    A multiply sees it from the next bundle on.
    """
    at = common.ring_quarter(m, index, BAD_RING_INDEX)
    elements, meta = load_row(m, offset, base)
    m.write(R_CYCLIC, elements, at=at)
    m.write(R_CYCLIC_META, meta, at=at >> 7)


@revised("LDR_MULT_MASK_REG", *SOURCE_ROW)
def ld_mask(m: Cycle, offset: Place, base: Place) -> None:
    """Load a row's first 128 bytes into `r_mask`. A multiply sees them from the next bundle on."""
    m.write(R_MASK, first_bytes(m, offset, base))


# ---- mult

RING_INDEX = TABLE.operand("MULT.RC.VV", "rc_idx").at(91, 88)
INPUT_INDEX = TABLE.operand("MULT.VE", "ra_idx").at(91, 88)
FACTOR = Operand("cr_idx", C, "holds the factor").at(106, 102)
TAIL = (
    TABLE.operand("MULT.VE", "mask_offset").at(83, 81),
    TABLE.operand("MULT.VE", "mask_shift").at(87, 84),
    DS.at(101, 97),
    QF.at(96, 92),
)
META = {R: R_META, R_CYCLIC: R_CYCLIC_META}


class Multiplier:
    """The inputs and the masking of one multiply, from the operands that all five end with."""

    def __init__(self, m: Cycle, which: int, shift: Place, ds: Place, qf: Place) -> None:
        self.m, self.which, self.shift = m, which, shift
        m.caution(CautionKind.MASK_NOT_LOADED, which != 0, f"mask {which}")
        self.ds, self.qf = dstructure(m, ds), number_format(m, qf)

    def decode(self, codes: Value, register: Register, start: Value) -> Value:
        """The values of the elements that a register holds from `start` on."""
        m, qf, metadata = self.m, self.qf, META[register]
        if qf is None:
            return codes

        def as_in_row(row: Value) -> Value:
            return nx8.decode(codes, qf, m.read_part(metadata, "old", row, element))

        value = as_in_row(start >> 7)
        if codes.lanes and (start & 127).constant != 0:
            # A window that straddles two rows has two scales.
            value = straddling(start, value, as_in_row((start + 127) >> 7 & metadata.count - 1))
        return m.scaled(register, metadata, qf, start, value)

    def row(self, place: Place) -> Value:
        return self.decode(self.m.old(place), R, const(place.start))

    def window(self, register: Register, index: Place) -> Value:
        start = self.m.new(index) & register.count - 1
        return self.decode(self.m.read_part(register, "old", start, window), register, start)

    def scalar(self, source: Place) -> Value:
        """The element of `r0` and `r1` that an LR picks, or the constant in a CR."""
        m = self.m
        if source.register is LR:
            index = m.new(source) & 255
            code = m.read_part(R, "old", index, element)
            return m.note(NoteKind.FACTOR, self.decode(code, R, index))
        word = m.old(source)
        if source.start in ISA.fixed_crs:
            return m.note(NoteKind.FACTOR, const(ISA.fixed_crs[source.start], F32))
        if self.qf is None:
            return m.note(NoteKind.FACTOR, bitcast(word, F32))
        message = f"{source.name} holds {{word:#010x}}, which is not a legal NX8 constant"
        m.require(nx8.Format.of_constant(word).is_legal, BAD_FORMAT, message, word=word)
        return m.note(NoteKind.FACTOR, nx8.decode_constant(word))

    def multiply(self, x: Value, y: Value) -> None:
        m, ds = self.m, self.ds
        masks, shift = m.old(R_MASK), m.new(self.shift)

        def masked_products() -> Value:
            products = convert(convert(x, y.kind) * y, F32)
            mask = bitcast(part(masks, 16 * self.which, 16), MASK)
            on = datapath.grouped_mask(mask, shift, ds.groups)
            result = datapath.masked(m, products, on, datapath.padding(m, ds.pad))
            m.note(NoteKind.LANES_IN_USE, total(select(bitcast(on, BOOL) & ds.active, 1, 0)))
            return result

        m.write_lazily(MULT_RES, masked_products)


@shared
def straddling(start: Value, first: Value, second: Value) -> Value:
    """A window's lanes from `first` up to the end of the row of `start`, and then from `second`."""
    skipped = start & 127
    return either(skipped.eq(0), first, select(LANE_INDEX < LANES - skipped, first, second))


@instruction(
    "MULT.RC.VV", "mult", 0, RING_INDEX, TABLE.operand("MULT.RC.VV", "ra").at(106, 102), *TAIL
)
def mult_rc_vv(m: Cycle, index: Place, other: Place, which: int, *tail: Place) -> None:
    """Multiply a window of the ring by `r0` or `r1`, lane by lane."""
    unit = Multiplier(m, which, *tail)
    unit.multiply(unit.window(R_CYCLIC, index), unit.row(other))


@instruction(
    "MULT.RC.VE",
    "mult",
    1,
    RING_INDEX,
    TABLE.operand("MULT.RC.VE", "src").at(106, 102, LC),
    *TAIL,
)
def mult_rc_ve(m: Cycle, index: Place, factor: Place, which: int, *tail: Place) -> None:
    """Multiply a window of the ring by one number.

    An LR gives the number's index in `r0` (0 to 127) or `r1` (128 to 255). A CR holds a constant:
    `cr0` is 0 and `cr1` is 1; any other is a binary32 in `fp32`, and in `nx8` an element with its
    own scale and format.
    """
    unit = Multiplier(m, which, *tail)
    unit.multiply(unit.window(R_CYCLIC, index), unit.scalar(factor))


@instruction("MULT.RC.VS", "mult", 2, RING_INDEX, *TAIL)
def mult_rc_vs(m: Cycle, index: Place, which: int, *tail: Place) -> None:
    """Square a window of the ring, lane by lane."""
    unit = Multiplier(m, which, *tail)
    lanes = unit.window(R_CYCLIC, index)
    unit.multiply(lanes, lanes)


@instruction("MULT.VE", "mult", 4, INPUT_INDEX, FACTOR, *TAIL)
def mult_ve(m: Cycle, index: Place, factor: Place, which: int, *tail: Place) -> None:
    """Multiply a window of `r0` and `r1` by the constant in a CR."""
    unit = Multiplier(m, which, *tail)
    unit.multiply(unit.window(R, index), unit.scalar(factor))


@instruction("MULT.EE", "mult", 5, INPUT_INDEX, FACTOR, *TAIL)
def mult_ee(m: Cycle, index: Place, factor: Place, which: int, *tail: Place) -> None:
    """Multiply one element of `r0` and `r1` by the constant in a CR, into every lane."""
    unit = Multiplier(m, which, *tail)
    unit.multiply(splat(unit.scalar(index), F32), unit.scalar(factor))


# ---- acc

for _name in ("ACC.ADD", "ACC.MAX", "ACC.SUB"):
    keep(_name)
    keep(f"{_name}.FIRST")

AGGREGATED: tuple[Moved, ...] = ((68, 65), (76, 72, H))


@revised("ACC.STRIDE", (76, 72), (71, 69), (64, 63), (68, 65))
def acc_stride(m: Cycle, width: str, across: str, down: str, quarter: Place) -> None:
    datapath.stride(m, common.strided_lanes(width, across, down), quarter, BAD_DATA)


@revised("AGG.SUM.FIRST", *AGGREGATED)
def agg_sum_first(m: Cycle, lane: Place, ds: Place) -> None:
    datapath.aggregate_sum(m, m.new(lane) & 127, dstructure(m, ds).valid, first=True)


@revised("AGG.SUM", *AGGREGATED)
def agg_sum(m: Cycle, lane: Place, ds: Place) -> None:
    datapath.aggregate_sum(m, m.new(lane) & 127, dstructure(m, ds).valid, first=False)


@revised("AGG.MAX.FIRST", *AGGREGATED)
def agg_max_first(m: Cycle, lane: Place, ds: Place) -> None:
    datapath.aggregate_max(m, m.new(lane) & 127, dstructure(m, ds).valid, first=True)


@revised("AGG.MAX", *AGGREGATED)
def agg_max(m: Cycle, lane: Place, ds: Place) -> None:
    datapath.aggregate_max(m, m.new(lane) & 127, dstructure(m, ds).valid, first=False)


@revised("ACC.RESHAPE", (71, 69), (68, 65), (76, 72, SKIP))
def acc_reshape(m: Cycle, source: Place, dest: Place, skip: Place | int) -> None:
    """Copy up to eight of the latest products to chosen lanes of the accumulator."""
    sources, targets = ([m.new(half) for half in pair.parts] for pair in (source, dest))
    skipped = const(skip) if isinstance(skip, int) else m.new(skip)
    datapath.reshape(m, m.new(MULT_RES), sources, targets, skipped, BAD_RESHAPE)


# ---- aaq and aaq_exact

FUNCTION = TABLE.operand("ACTIVATE.QUANTIZE", "activation_fn")
TABLE_ID = Operand("table_id", C, common.BASE.role, "row")
TABLE_OFFSET = replace(common.OFFSET, name="table_offset")


@instruction(
    "LD.LUT", "aaq", 1,
    Operand("lut_addr", SEG, "which 128 bytes of the table to fill").at(60, 58),
    TABLE_ID.at(57, 54), TABLE_OFFSET.at(43, 40),
    counter="xmem_reads", barred=frozenset({"load"}),
)  # fmt: skip
def ld_lut(m: Cycle, segment: int, base: Place, offset: Place) -> None:
    """Load a segment of the activation table. The last segment has 302 bits.

    It uses the memory port, so its bundle can hold no other load.
    """
    data = first_bytes(m, offset, base)
    if segment == 4:
        data = insert(part(data, 0, 38), 37, element(data, 37) & 0x3F)
    m.write(AAQ_LUT, insert(m.new(AAQ_LUT), segment * LANES, data))


def quantizer_function(m: Cycle, name: str, lanes: Value, active: Value) -> Value:
    """The hardware's own activations, which differ from the exact ones at their edges."""
    x = convert(lanes, F64)
    tiny = (x > -(2.0**-126)) & (x < 2.0**-126)
    match name:
        case "identity":
            return lanes
        case "reciprocal":
            nudge = select(bitcast(lanes, I32) < 0, const(-(2.0**-127), F64), 2.0**-127)
            y = select(finite(x), 1 / select(tiny, x + nudge, x), 0)
        case "rsqrt":
            y = 1 / sqrt(select(tiny & (x >= 0), x + 2.0**-127, x))
        case "exp2":
            m.require(~any_of(active & (x > 0)), BAD_DATA, "`exp2` takes no lane above zero")
            y = libm("pow", 2.0, x)
        case "generic":
            chosen = m.setup.option("generic")
            message = "`generic` has no function: set the machine option `generic`"
            m.require(chosen is not None or ~any_of(active & x.eq(x)), NO_FUNCTION, message)
            y = activate(m, ACTIVATIONS.get(chosen, activations.identity), lanes)
        case _:
            y = activate(m, ACTIVATIONS[name], lanes)
    return select(lanes.eq(lanes), convert(y, F32), lanes)


@instruction(
    "ACTIVATE.QUANTIZE", "aaq", 2,
    FUNCTION.at(60, 58, QFN), DS.at(53, 49), QF.at(48, 44),
    TABLE_ID.at(57, 54), TABLE_OFFSET.at(43, 40),
    barred=frozenset({"aaq_exact"}),
)  # fmt: skip
def activate_quantize(
    m: Cycle, function: str, ds: Place, qf: Place, base: Place, offset: Place
) -> None:
    """Apply a function to the active lanes of the accumulator, and store them as one row.

    In `nx8` the row is encoded in the given format, with a scale of its own, and a NaN faults.
    The other lanes are stored as zero.
    """
    active, qf_word = dstructure(m, ds).active, number_format(m, qf)
    row = row_at(m, offset, base)
    result = quantizer_function(m, function, m.new(R_ACC), active)
    if qf_word is None:
        m.write(XMEM, blend(active, stored(result), 0), at=row * LANES)
        return
    m.require(~any_of(active & is_nan(result)), BAD_DATA, "a lane is NaN, which NX8 cannot hold")
    encoded = nx8.encode(result, active, qf_word)
    m.write(XMEM, encoded.codes, at=row * LANES)
    m.write(XMEM_META, encoded.meta, at=row)
    m.raise_flag("quant_saturation", encoded.saturated)


@instruction(
    "ACTIVATE.EXACT", "aaq_exact", 1,
    FUNCTION.at(38, 35, FN), DS.at(30, 26), TABLE_ID.at(34, 31), TABLE_OFFSET.at(25, 22),
    simulated=True, refused_in=frozenset({NX8.name}),
)  # fmt: skip
def activate_exact(m: Cycle, function: str, ds: Place, base: Place, offset: Place) -> None:
    """Apply a function in full precision to the active lanes, and store them as one row.

    Only for `fp32`: in `nx8` a program that holds it is refused before it starts.
    """
    m.require(m.mode is FP32, NOT_IN_HARDWARE, "ACTIVATE.EXACT runs only in fp32 mode")
    active, row = dstructure(m, ds).active, row_at(m, offset, base)
    result = convert(activate(m, ACTIVATIONS[function], m.new(R_ACC)), F32)
    m.write(XMEM, bitcast(blend(active, stored(result), 0), m.mode.element), at=row * LANES)
