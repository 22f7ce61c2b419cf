"""Revision 2026.08: row addresses, three `lr` slots, activations, and the wide modes."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

from ipu_lang.isa.formats.cr_words import PADS
from ipu_lang.isa.formats.fp8 import Fp8
from ipu_lang.isa.operands import (
    Field,
    Operand,
    OperandType,
    Packed,
    keywords,
    named,
    number,
    unpack,
)
from ipu_lang.isa.registers import Mode, Option, Place, Register, switch
from ipu_lang.isa.revision import Dialect, Hazard, Pipeline, Retired, Revision, Slot, by_name
from ipu_lang.isa.revisions import datapath
from ipu_lang.isa.revisions.activations import ACTIVATIONS, activate, saturate
from ipu_lang.isa.revisions.common import (
    BASE,
    CR,
    ELU_ALPHA,
    FP32,
    LC,
    NOP_DOC,
    NOP_OPCODES,
    OFFSET,
    R_MASK,
    C,
    L,
    branch_shorthands,
    checked_row,
    ring_quarter,
    strided_lanes,
)
from ipu_lang.isa.revisions.datapath import (
    LR,
    MULT_RES,
    R_ACC,
    R_CYCLIC,
    R,
    accumulate,
    greater,
    stored,
)
from ipu_lang.isa.semantics import CautionKind, Cycle, NoteKind
from ipu_lang.isa.values import (
    F32,
    I8,
    I32,
    LANE_INDEX,
    LANES,
    MASK,
    TRUE,
    U8,
    Value,
    bitcast,
    bits,
    blend,
    clamp,
    concat,
    const,
    convert,
    element,
    part,
    shared,
    signed,
    splat,
    window,
)
from ipu_lang.records import record

# ---- State

POST_AAQ = Register("post_aaq_reg", "The 512 bytes of the latest activation.", "element", size=512)
XMEM = datapath.xmem(8 << 20)
ROWS = 16384

INT8 = Mode("int8", "Signed bytes, accumulated in 32 bits.", I8, I32)
INT32 = Mode("int32", "32-bit integers throughout. Available only in the emulator.", I32, I32)
FP8 = [
    Fp8.saturating(size).mode(f"fp8_{name}", f"FP8 with {size} of its bits for the exponent.")
    for size, name in enumerate(("e1", "e2", "e3", "e4m3", "e5m2", "e6", "e7"), start=1)
]

QUANTIZE_OUTPUT = Option(
    "quantize_output", "In the wide modes, activations give bytes, not lanes.", False, switch
)

DS_LAYOUT = (
    Packed("valid elements", Field(7, 0)),
    Packed("partition", Field(12, 8)),
    Packed("pad", Field(14, 13), PADS),
)

XMEM_RANGE, BAD_OPERAND, BAD_MODE = Hazard("xmem-range"), Hazard("bad-operand"), Hazard("bad-mode")

ISA = Revision(
    "2026.08",
    "Row addresses, three `lr` slots, activations, and the wide modes.",
    word_bytes=24,
    slots=(
        Slot("cond", Field(185, 163), Field(185, 183), "NOP"),
        Slot("lr", Field(162, 143), Field(162, 159), "NOP"),
        Slot("lr", Field(142, 123), Field(142, 139), "NOP", shift=20),
        Slot("lr", Field(122, 103), Field(122, 119), "NOP", shift=40),
        Slot("load", Field(102, 89), Field(102, 101), "NOP", counter="xmem_reads"),
        Slot("mult", Field(88, 66), Field(88, 86), "NOP", counter="mult_active_cycles"),
        Slot("acc", Field(65, 49), Field(65, 62), "NOP", counter="acc_active_cycles"),
        Slot("aaq", Field(48, 40), Field(48, 48), "NOP"),
        Slot("store", Field(39, 31), Field(39, 39), "NOP", counter="xmem_writes"),
        Slot("acc_store", Field(30, 22), Field(30, 30), "NOP", counter="xmem_writes"),
        Slot("break", Field(21, 0), Field(21, 20), "NOP"),
    ),
    order=("break", "lr", "load", "mult", "acc", "aaq", "store", "acc_store", "cond"),
    registers=(LR, CR, R, R_CYCLIC, R_MASK, MULT_RES, R_ACC, POST_AAQ, XMEM),
    modes=by_name(INT8, *FP8, FP32, INT32),
    options=by_name(QUANTIZE_OUTPUT, ELU_ALPHA),
    fixed_crs={0: 0, 1: 1},
    bad_encoding=BAD_OPERAND,
    lr_conflict=Hazard("lr-conflict"),
    dialect=Dialect(vertices=True),
    pipeline=Pipeline(activation=POST_AAQ.name),
    packed={"ds": DS_LAYOUT},
    with_immediate={"ADD": "INC", "SUB": "DEC"},
    retired={
        "INCR": Retired("INC", "it takes 0 to 255, and `DEC` goes down"),
        "ACC": Retired("ACC.ADD"),
        "ACC.FIRST": Retired("ACC.ADD.FIRST"),
        "RESET_ACC": Retired("ACC.ADD.FIRST", "it replaces the first `ACC.ADD`"),
        "AAQ": Retired("ACTIVATE.QUANTIZE", "it takes a function and a dstructure"),
        "XMEM.STORE_AAQ_RESULT": Retired("STR_POST_AAQ_REG", "it counts rows"),
    },
)
instruction = ISA.instruction

for _slot, _opcode in (NOP_OPCODES | {"store": 1, "acc_store": 1}).items():
    ISA.nop("NOP", _slot, _opcode, NOP_DOC)

# ---- Operand types

D = named(
    "D", "an LR pair (`lrd0`, `lrd2`, ...)", (Place(f"lrd{i}", LR, i, 2) for i in range(0, 16, 2))
)
RA = named("R", "`r0` or `r1`", R.places)
BYTE = number("U8", 0, 255)
ANY_BYTE = number("B8", -128, 255, signed=True)
ANY_HALF = replace(number("B16", -32768, 65535), deceptive=True)
K = number("K", 1, 9, bias=1)
U3 = number("U3", 0, 7)
SKIP = OperandType(
    "SKIP",
    "a number from 0 to 7, or `lr0` to `lr7`",
    dict(enumerate(LR.places[:8], start=8)),
    range(8),
    too_large=frozenset(LR.parts[8:]),
)
COLS = keywords("COLS", ("16", "32", "64"))
STEP = keywords("STEP", ("off", "on", "on_inv", "reserved3"), reserved=("reserved3",))
FN = replace(keywords("FN", (f for f in ACTIVATIONS if f != "window")), fallback="identity")
T = OperandType("T", "a label, or `+N`", numbers=range(1024), is_target=True)

DS = Operand("ds", C, "the dstructure: valid elements, partition and pad")


@record(eq=False)
class DStructure:
    valid: Value
    groups: Value
    pad: Value

    @classmethod
    @shared
    def of(cls, word: Value) -> DStructure:
        return cls(*unpack(word, DS_LAYOUT))

    @cached_property
    def has_legal_partition(self) -> Value:
        legal = sum(1 << groups for groups in (0, 2, 4, 8, 16))
        return ((legal >> self.groups) & 1).eq(1)


def dstructure(m: Cycle, register: Place) -> DStructure:
    """The fields of a `ds` operand. All must be legal, whichever the instruction uses."""
    ds = DStructure.of(m.old(register))
    message = f"{register.name} asks for {{groups}} groups; a partition is 0, 2, 4, 8 or 16"
    m.require(ds.has_legal_partition, BAD_OPERAND, message, groups=ds.groups)
    m.require(ds.pad.ne(3), BAD_OPERAND, f"{register.name} asks for pad mode 3; the last is 2")
    return ds


def valid_lanes(m: Cycle, register: Place, *, may_be_empty: bool = False) -> Value:
    """How many lanes a `ds` operand lets through. `may_be_empty` where none makes sense."""
    count = ISA.fixed_crs.get(register.start)
    message = f"{register.name} is always {count}, so {'only one' if count else 'no'} lane is valid"
    m.caution(CautionKind.FIXED_SHAPE, count == 1 or (count == 0 and not may_be_empty), message)
    m.caution(CautionKind.NO_VALID_LANE, count == 0, message)
    return dstructure(m, register).valid


# ---- cond

COMPARED = (
    Operand("reg1", LC, "the register that is tested").at(172, 168),
    Operand("reg2", LC, "what it is compared with").at(167, 163),
    Operand("label", T, "where to go").at(182, 173),
)


@instruction("BEQ", "cond", 0, *COMPARED)
def beq(m: Cycle, a: Place, b: Place, target: int) -> None:
    """Branch if two registers are equal."""
    m.jump(target, TRUE if a == b else m.old(a).eq(m.old(b)))


@instruction("BNE", "cond", 1, *COMPARED)
def bne(m: Cycle, a: Place, b: Place, target: int) -> None:
    """Branch if two registers differ."""
    m.jump(target, m.old(a).ne(m.old(b)))


@instruction("BLT", "cond", 2, *COMPARED)
def blt(m: Cycle, a: Place, b: Place, target: int) -> None:
    """Branch if the first register is less than the second, as signed numbers."""
    m.jump(target, signed(m.old(a)) < signed(m.old(b)))


@instruction("BGE", "cond", 3, *COMPARED)
def bge(m: Cycle, a: Place, b: Place, target: int) -> None:
    """Branch if the first register is at least the second, as signed numbers."""
    m.jump(target, signed(m.old(a)) >= signed(m.old(b)))


@instruction("BR", "cond", 4, Operand("reg", LC, "the address to go to", "bundle").at(172, 168))
def br(m: Cycle, target: Place) -> None:
    """Branch to the address in a register."""
    m.jump(m.old(target))


@instruction("BKPT", "cond", 5)
def halt(m: Cycle) -> None:
    """End the run after this bundle. It does not enter a debugger: `BREAK` does."""
    m.halt()


branch_shorthands(ISA)

# ---- lr

DEST = Operand("dest", L, "the register that is written").at(150, 147)
PAIR = Operand("dest", D, "the pair that is written, as eight bytes").at(150, 147)
TERMS = (
    Operand("src_a", L, "the first term").at(146, 143),
    Operand("src_b", LC, "the second term").at(158, 151),
)
AMOUNT = Operand("imm", BYTE, "by how much").at(158, 151)


@instruction("SET", "lr", 0, replace(DEST, name="reg"), Operand("src", C, "the value").at(158, 151))
def set_(m: Cycle, dest: Place, source: Place) -> None:
    """Copy a register into an LR."""
    m.write(dest, m.old(source))


@instruction("ADD", "lr", 1, DEST, *TERMS)
def add(m: Cycle, dest: Place, a: Place, b: Place) -> None:
    """Set an LR to the sum of two registers, modulo 2^32."""
    m.write(dest, m.old(a) + m.old(b))


@instruction("SUB", "lr", 2, DEST, *TERMS)
def sub(m: Cycle, dest: Place, a: Place, b: Place) -> None:
    """Set an LR to the difference of two registers, modulo 2^32."""
    m.write(dest, m.old(a) - m.old(b))


@instruction(
    "INCR_MOD_POW2", "lr", 3, DEST,
    Operand("step", LC, "what is added").at(158, 151),
    Operand("k", K, "the modulus is 2 to this power").at(146, 143),
)  # fmt: skip
def incr_mod_pow2(m: Cycle, dest: Place, step: Place, k: int) -> None:
    """Add a register to an LR, modulo a power of two: an index that goes round a ring."""
    m.write(dest, (m.old(dest) + m.old(step)) & (1 << k) - 1)


@instruction("INC", "lr", 4, DEST, AMOUNT)
def inc(m: Cycle, dest: Place, amount: int) -> None:
    """Add a number to an LR."""
    m.write(dest, m.old(dest) + amount)


@instruction("DEC", "lr", 5, DEST, AMOUNT)
def dec(m: Cycle, dest: Place, amount: int) -> None:
    """Subtract a number from an LR."""
    m.write(dest, m.old(dest) - amount)


def add_to_bytes(m: Cycle, pair: Place, amount: Value) -> None:
    for register in pair.parts:
        word = m.old(register)
        sums = (clamp(bits(word, low + 7, low) + amount, 0, 255) << low for low in (0, 8, 16, 24))
        m.write(register, sum(sums, const(0)))


@instruction("ADDB", "lr", 6, PAIR, Operand("src_b", LC, "its low byte, signed").at(158, 151))
def addb(m: Cycle, pair: Place, amount: Place) -> None:
    """Add a register's low byte to each of a pair's eight bytes, clamping them to 0..255."""
    add_to_bytes(m, pair, signed(m.old(amount), 8))


@instruction("ADDBI", "lr", 7, PAIR, Operand("imm", ANY_BYTE, "a byte, signed").at(158, 151))
def addbi(m: Cycle, pair: Place, amount: int) -> None:
    """Add a number to each of a pair's eight bytes, clamping them to 0..255."""
    add_to_bytes(m, pair, const(amount))


# ---- load

SOURCE_ROW = (OFFSET.at(96, 93), BASE.at(100, 97))


def address(m: Cycle, offset: Place, base: Place) -> Value:
    message = "cr1 is always 1, whatever the host writes to it, so this base is row 1"
    m.caution(CautionKind.FIXED_BASE, base.start == 1, message)
    return checked_row(m, offset, base, ROWS, XMEM_RANGE) * LANES


@instruction(
    "LDR_MULT_REG", "load", 0, Operand("dest", RA, "the input to fill").at(92, 89), *SOURCE_ROW
)
def ldr_mult_reg(m: Cycle, dest: Place, offset: Place, base: Place) -> None:
    """Load a row into `r0` or `r1`. A multiply sees it from the next bundle on."""
    m.write(dest, m.load(XMEM, address(m, offset, base), LANES))


@instruction(
    "LDR_CYCLIC_MULT_REG", "load", 1, *SOURCE_ROW,
    Operand("index", L, "where in the ring it goes: 0, 128, 256 or 384", "element").at(92, 89),
)  # fmt: skip
def ldr_cyclic_mult_reg(m: Cycle, offset: Place, base: Place, index: Place) -> None:
    """Load a row into a quarter of `r_cyclic`. A multiply sees it from the next bundle on."""
    row = m.load(XMEM, address(m, offset, base), LANES)
    m.write(R_CYCLIC, row, at=ring_quarter(m, index, BAD_OPERAND))


@instruction("LDR_MULT_MASK_REG", "load", 2, *SOURCE_ROW)
def ldr_mult_mask_reg(m: Cycle, offset: Place, base: Place) -> None:
    """Load a row's first 128 bytes into `r_mask`. A multiply in this bundle already sees them."""
    data = m.load(XMEM, address(m, offset, base), LANES // m.mode.element.size)
    m.write(R_MASK, bitcast(data, U8))


# ---- mult

RING_INDEX = Operand("rc_idx", L, "where the window into `r_cyclic` starts", "element").at(76, 73)
INPUT_INDEX = Operand("ra_idx", L, "where to read `r0` and `r1`, as one ring", "element").at(76, 73)
FACTOR = Operand("cr_idx", C, "its low byte is the factor").at(85, 81)
MASKING = (
    Operand("mask_offset", U3, "which of the eight masks applies").at(68, 66),
    Operand("mask_shift", L, "how far the mask moves up, from -3 to 3", "lane").at(72, 69),
    DS.at(80, 77),
)


def multiply(m: Cycle, x: Value, y: Value, which: int, shift: Place, register: Place) -> None:
    ds = dstructure(m, register)
    if not m.mode.lane.is_float:
        message = f"{register.name} asks for an infinite pad, which {m.mode.name} cannot hold"
        m.require(ds.pad.eq(0), BAD_MODE, message)
    m.caution(CautionKind.MASK_NOT_LOADED, which != 0, f"mask {which}")
    mask, lanes = bitcast(part(m.new(R_MASK), 16 * which, 16), MASK), m.new(shift)

    def masked_products() -> Value:
        on = datapath.grouped_mask(mask, lanes, ds.groups)
        return datapath.masked(m, x * y, on, datapath.padding(m, ds.pad))

    m.write_lazily(MULT_RES, masked_products)


def ring(m: Cycle, register: Register, index: Place) -> Value:
    start = m.new(index) & register.count - 1
    return m.mode.decode(m.read_part(register, "old", start, window))


def scalar(m: Cycle, source: Place) -> Value:
    """The element of `r0` and `r1` that an LR picks, or the low byte of a CR."""
    if source.register is LR:
        value = m.mode.decode(m.read_part(R, "old", m.new(source) & 255, element))
    elif m.mode.decoder:
        value = m.mode.decode(m.old(source) & 0xFF)
    else:
        value = convert(signed(m.old(source), 8), m.mode.lane)
    return m.note(NoteKind.FACTOR, value)


@instruction(
    "MULT.RC.VV", "mult", 0, RING_INDEX, Operand("ra", RA, "the other factor").at(85, 81), *MASKING
)
def mult_rc_vv(m: Cycle, index: Place, other: Place, which: int, *masking: Place) -> None:
    """Multiply a window of the ring by `r0` or `r1`, lane by lane."""
    multiply(m, ring(m, R_CYCLIC, index), m.mode.decode(m.old(other)), which, *masking)


@instruction(
    "MULT.RC.VE", "mult", 1, RING_INDEX,
    Operand("src", LC, "an LR picks the factor from `r0` and `r1`; a CR holds it").at(85, 81),
    *MASKING,
)  # fmt: skip
def mult_rc_ve(m: Cycle, index: Place, factor: Place, which: int, *masking: Place) -> None:
    """Multiply a window of the ring by one number.

    An LR gives the number's index in `r0` (0 to 127) or `r1` (128 to 255). A CR gives its low
    byte: decoded as FP8 in those modes, and as a signed integer in all others, `fp32` too.
    """
    multiply(m, ring(m, R_CYCLIC, index), scalar(m, factor), which, *masking)


@instruction("MULT.RC.VS", "mult", 2, RING_INDEX, *MASKING)
def mult_rc_vs(m: Cycle, index: Place, which: int, *masking: Place) -> None:
    """Square a window of the ring, lane by lane."""
    lanes = ring(m, R_CYCLIC, index)
    multiply(m, lanes, lanes, which, *masking)


@instruction("MULT.VE", "mult", 4, INPUT_INDEX, FACTOR, *MASKING)
def mult_ve(m: Cycle, index: Place, factor: Place, which: int, *masking: Place) -> None:
    """Multiply a window of `r0` and `r1` by the low byte of a CR.

    In the FP8 modes that byte is decoded as FP8, so `cr1` is not 1.0 there.
    """
    multiply(m, ring(m, R, index), scalar(m, factor), which, *masking)


@instruction("MULT.EE", "mult", 5, INPUT_INDEX, FACTOR, *MASKING)
def mult_ee(m: Cycle, index: Place, factor: Place, which: int, *masking: Place) -> None:
    """Multiply one element of `r0` and `r1` by the low byte of a CR, into every lane."""
    multiply(m, splat(scalar(m, index), m.mode.lane), scalar(m, factor), which, *masking)


# ---- acc


@instruction("ACC.ADD", "acc", 0)
def acc_add(m: Cycle) -> None:
    """Add the latest products to the accumulator, lane by lane."""
    held, products = m.old(R_ACC), m.new(MULT_RES)
    accumulate(m, held + products, held, products)


@instruction("ACC.ADD.FIRST", "acc", 1)
def acc_add_first(m: Cycle) -> None:
    """Start a sum: set the accumulator to the latest products."""
    accumulate(m, m.new(MULT_RES))


@instruction("ACC.MAX", "acc", 2)
def acc_max(m: Cycle) -> None:
    """Keep in each lane the greater of the accumulator and the latest product.

    A NaN in the accumulator stays, and one among the products is passed over.
    """
    accumulate(m, greater(m.old(R_ACC), m.new(MULT_RES)))


@instruction("ACC.MAX.FIRST", "acc", 3)
def acc_max_first(m: Cycle) -> None:
    """Start a maximum: set the accumulator to the latest products."""
    accumulate(m, m.new(MULT_RES))


@instruction("ACC.SUB", "acc", 4)
def acc_sub(m: Cycle) -> None:
    """Subtract the latest products from the accumulator, lane by lane."""
    held, products = m.old(R_ACC), m.new(MULT_RES)
    accumulate(m, held - products, held, products)


@instruction("ACC.SUB.FIRST", "acc", 5)
def acc_sub_first(m: Cycle) -> None:
    """Start a difference: set the accumulator to zero minus the latest products."""
    accumulate(m, 0 - m.new(MULT_RES))


@instruction(
    "ACC.STRIDE", "acc", 7,
    Operand("elements_in_row", COLS, "the width of the matrix", "lane").at(59, 58),
    Operand("horizontal_stride", STEP, "which columns are kept").at(57, 55),
    Operand("vertical_stride", STEP, "which rows are kept").at(50, 49),
    Operand("offset", L, "the quarter of the accumulator to start at").at(54, 51),
)  # fmt: skip
def acc_stride(m: Cycle, width: str, across: str, down: str, quarter: Place) -> None:
    """View the products as a matrix, and copy some columns and rows into the accumulator.

    `off` keeps all, `on` the even ones and `on_inv` the odd ones. Lanes that the copy does not
    reach stay as they are.
    """
    datapath.stride(m, strided_lanes(width, across, down), quarter, BAD_OPERAND)


AGGREGATED = (
    Operand("dest_slot", L, "the lane that receives the result, modulo 128", "lane").at(54, 51),
    DS.at(61, 58),
)


@instruction("AGG.SUM.FIRST", "acc", 8, *AGGREGATED)
def agg_sum_first(m: Cycle, lane: Place, ds: Place) -> None:
    """Set one lane of the accumulator to the sum of the valid products.

    Floats are added in binary64, from lane 0 up, and rounded once.
    """
    datapath.aggregate_sum(m, m.old(lane) & 127, valid_lanes(m, ds, may_be_empty=True), first=True)


@instruction("AGG.SUM", "acc", 9, *AGGREGATED)
def agg_sum(m: Cycle, lane: Place, ds: Place) -> None:
    """Add the sum of the valid products to one lane of the accumulator.

    Floats are added in binary64, from lane 0 up, and rounded once.
    """
    datapath.aggregate_sum(m, m.old(lane) & 127, valid_lanes(m, ds), first=False)


@instruction("AGG.MAX.FIRST", "acc", 10, *AGGREGATED)
def agg_max_first(m: Cycle, lane: Place, ds: Place) -> None:
    """Set one lane of the accumulator to the greatest valid product, passing over NaNs."""
    datapath.aggregate_max(m, m.old(lane) & 127, valid_lanes(m, ds, may_be_empty=True), first=True)


@instruction("AGG.MAX", "acc", 11, *AGGREGATED)
def agg_max(m: Cycle, lane: Place, ds: Place) -> None:
    """Raise one lane of the accumulator to the greatest valid product, passing over NaNs."""
    datapath.aggregate_max(m, m.old(lane) & 127, valid_lanes(m, ds), first=False)


@instruction(
    "ACC.RESHAPE", "acc", 12,
    Operand("source", D, "eight bytes: the lanes to read", "lane").at(57, 55),
    Operand("dest", D, "eight bytes: the lanes to write", "lane").at(54, 51),
    Operand("reshape_mask", SKIP, "how many of the eight moves to skip").at(61, 58),
)  # fmt: skip
def acc_reshape(m: Cycle, source: Place, dest: Place, skip: Place | int) -> None:
    """Copy up to eight products to chosen lanes of the accumulator.

    They are the products from before this bundle: it does not see a multiply beside it.
    """
    sources, targets = ([m.old(half) for half in pair.parts] for pair in (source, dest))
    skipped = const(skip) if isinstance(skip, int) else m.new(skip)
    datapath.reshape(m, m.old(MULT_RES), sources, targets, skipped, BAD_OPERAND)


# ---- aaq, store and acc_store

FUNCTION = Operand("activation_fn", FN, "the function to apply")


@instruction("ACTIVATE.QUANTIZE", "aaq", 1, FUNCTION.at(47, 44), DS.at(43, 40))
def activate_quantize(m: Cycle, function: str, ds: Place) -> None:
    """Apply a function to the valid lanes of the accumulator, into `post_aaq_reg`.

    In `int8`, or with `quantize_output`, each result is rounded and clamped to a byte, and all
    other bytes become zero. Otherwise results fill whole lanes, and the other lanes stay. The FP8
    modes cannot run it.
    """
    valid = LANE_INDEX < valid_lanes(m, ds)
    message = f"ACTIVATE.QUANTIZE needs INT8 or a wide mode, not {m.mode.name}"
    m.require(m.mode.decoder is None, BAD_MODE, message)
    result = activate(m, ACTIVATIONS[function], m.new(R_ACC))
    if m.mode.lane is F32:
        result = convert(result, F32)
    if m.mode.wide and not m.setup.option("quantize_output"):
        m.write(POST_AAQ, stored(result) if m.mode is FP32 else saturate(result, I32), when=valid)
    else:
        data = concat(blend(valid, saturate(result, I8), 0), splat(0, I8, 3 * LANES))
        m.write(POST_AAQ, bitcast(data, m.mode.element))


@instruction("STR_POST_AAQ_REG", "store", 0, OFFSET.at(34, 31), BASE.at(38, 35))
def str_post_aaq_reg(m: Cycle, offset: Place, base: Place) -> None:
    """Store all 512 bytes of `post_aaq_reg`. In the narrow modes that covers four rows."""
    m.write(XMEM, m.new(POST_AAQ), at=address(m, offset, base))


@instruction("STR_ACC_REG", "acc_store", 0, OFFSET.at(25, 22), BASE.at(29, 26), simulated=True)
def str_acc_reg(m: Cycle, offset: Place, base: Place) -> None:
    """Store all 512 bytes of the accumulator. In the narrow modes that covers four rows."""
    data = bitcast(stored(m.new(R_ACC)), m.mode.element)
    m.write(XMEM, data, at=address(m, offset, base))


# ---- break


@instruction("BREAK", "break", 0)
def break_(m: Cycle) -> None:
    """Pause a debugger before this bundle runs. A plain run ignores it."""
    m.pause()


@instruction(
    "BREAK.IFEQ", "break", 1,
    Operand("reg", L, "the register to test").at(3, 0),
    Operand("value", ANY_HALF, "the value to pause at").at(19, 4),
)  # fmt: skip
def break_ifeq(m: Cycle, reg: Place, value: int) -> None:
    """Pause a debugger before this bundle runs, if the register equals the value.

    The value is 16 bits without a sign, so `-1` matches 65535 and never -1.
    """
    m.pause(m.old(reg).eq(value))
