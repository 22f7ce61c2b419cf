"""Revision 2026.03: byte addresses, two `lr` slots, and the mode in `cr15`."""

from __future__ import annotations

from dataclasses import replace

from ipu_lang.isa.formats.fp8 import Fp8
from ipu_lang.isa.operands import Field, Operand, OperandType, keywords, named, number
from ipu_lang.isa.registers import Mode, Place, Register, register_file
from ipu_lang.isa.revision import Dialect, Hazard, Pipeline, Revision, Slot, by_name
from ipu_lang.isa.revisions.datapath import (
    LR,
    MULT_RES,
    R_ACC,
    R_CYCLIC,
    R,
    greater,
    masked,
    running_maximum,
    stored,
    stride,
    xmem,
)
from ipu_lang.isa.semantics import CautionKind, Cycle, NoteKind
from ipu_lang.isa.values import (
    F32,
    F64,
    I8,
    I32,
    INT,
    LANES,
    MASK,
    U8,
    Value,
    bitcast,
    clamp,
    concat,
    convert,
    either,
    element,
    finite,
    minimum,
    part,
    select,
    shared,
    signed,
    splat,
    sqrt,
    total,
    window,
)

# ---- State

CR = register_file(
    "cr", 16, "A constant that only the host can write. `cr15` holds the mode.", host_only=True
)
MEM_BYPASS = Register("mem_bypass", "A third multiplier input, like `r0`.", "element", LANES)
R_MASK = Register(
    "r_mask", "Eight masks of 128 bits. A set bit turns its lane off.", U8, LANES, settled=True
)
AAQ = register_file("aaq", 4, "A result of `agg`.", settled=True)
AAQ_RESULT = Register("aaq_result", "The 128 bytes that `aaq` produces.", "element", LANES)
XMEM = xmem(2 << 20)

INT8 = Mode("int8", "Signed bytes, accumulated in 32 bits.", I8, I32)
E4M3 = Fp8(4, largest=0x7E).mode("fp8_e4m3", "FP8 up to 448, with NaN and no infinity.")
E5M2 = Fp8(5, largest=0x7B, infinity=True).mode("fp8_e5m2", "FP8 up to 57344, with infinity.")
NO_MODE = Mode("none", "`cr15` names no mode.", U8, F32)

XMEM_RANGE, BAD_OPERAND = Hazard("xmem-range"), Hazard("bad-operand")
BAD_MODE, AGG_OVERFLOW = Hazard("bad-mode"), Hazard("agg-overflow")

ISA = Revision(
    "2026.03",
    "Byte addresses, two `lr` slots, one `xmem` slot, and the mode in `cr15`.",
    word_bytes=24,
    slots=(
        Slot("break", Field(178, 157), Field(178, 177), "break_nop"),
        Slot("xmem", Field(156, 140), Field(156, 154), "xmem_nop", counter="xmem_reads"),
        Slot("mult", Field(139, 113), Field(139, 137), "mult_nop", counter="mult_active_cycles"),
        Slot("acc", Field(112, 96), Field(112, 109), "acc_nop", counter="acc_active_cycles"),
        Slot("aaq", Field(95, 85), Field(95, 94), "aaq_nop"),
        Slot("lr", Field(84, 53), Field(84, 83), "incr lr0 0"),
        Slot("lr", Field(52, 21), Field(52, 51), "incr lr0 0", shift=32),
        Slot("cond", Field(20, 0), Field(20, 18), "b +1"),
    ),
    order=("break", "lr", "xmem", "mult", "acc", "aaq", "cond"),
    registers=(R, R_CYCLIC, R_MASK, R_ACC, AAQ, AAQ_RESULT, LR, CR, MULT_RES, MEM_BYPASS, XMEM),
    modes=by_name(INT8, E4M3, E5M2),
    mode_cr=15,
    ocp_fp8=True,
    no_mode=NO_MODE,
    bad_encoding=Hazard("bad-instruction"),
    lr_conflict=Hazard("lr-conflict"),
    dialect=Dialect(exact_case=True),
    pipeline=Pipeline((*R.parts, R_CYCLIC.name, MEM_BYPASS.name), activation=AAQ_RESULT.name),
    with_immediate={"add": "incr"},
)
instruction = ISA.instruction

for _slot, _opcode in {"break": 2, "xmem": 4, "mult": 3, "acc": 3, "aaq": 0}.items():
    ISA.nop(f"{_slot}_nop", _slot, _opcode, f"Occupy the `{_slot}` slot, and do nothing.")

# ---- Operand types

L = named("L", "an LR (`lr0` to `lr15`)", LR.places)
C = named("C", "a CR (`cr0` to `cr15`)", CR.places)
X = named("X", "an LR or a CR", LR.places, CR.places)
M = named("M", "`r0`, `r1` or `mem_bypass`", R.places, MEM_BYPASS.places)
A = named("A", "an AAQ register (`aaq0` to `aaq3`)", AAQ.places)
W = keywords("W", ("8", "16", "32", "64"))
_STEPS = ("off", "on", "on_inv")
H = keywords("H", (*_STEPS, "on_expand", "on_inv_expand", "reserved5", "reserved6", "reserved7"))
V = keywords("V", (*_STEPS, "reserved3"))
G = keywords("G", ("sum", "max"))
P = keywords("P", ("value", "value_cr", "inv", "inv_sqrt"))
I16 = replace(number("I", -32768, 65535, signed=True), deceptive=True)
T = OperandType("T", "a label, or `+N`", numbers=range(1024), is_target=True)

# ---- break


@instruction("break", "break", 0)
def break_(m: Cycle) -> None:
    """Pause a debugger before this bundle runs. A plain run ignores it."""
    m.pause()


@instruction(
    "break.ifeq", "break", 1,
    Operand("reg", L, "the register to test").at(176, 173),
    Operand("value", replace(I16, signed=False), "the value to pause at").at(172, 157),
)  # fmt: skip
def break_ifeq(m: Cycle, reg: Place, value: int) -> None:
    """Pause a debugger before this bundle runs, if the register equals the value.

    The value is 16 bits without a sign, so `-1` matches 65535 and never -1.
    """
    m.pause(m.old(reg).eq(value))


# ---- lr

DEST = Operand("dest", L, "the register that is written").at(82, 79)
IMMEDIATE = Operand("imm", I16, "a 16-bit number; 32768 and above count as negative").at(68, 53)
SRC_A = Operand("src_a", X, "the first term").at(78, 74)
SRC_B = Operand("src_b", X, "the second term").at(73, 69)


@instruction("incr", "lr", 0, DEST, IMMEDIATE)
def incr(m: Cycle, dest: Place, step: int) -> None:
    """Add a number to an LR. Adding 0 does not count as a write."""
    if step:
        m.write(dest, m.old(dest) + step)


@instruction("set", "lr", 1, DEST, IMMEDIATE)
def set_(m: Cycle, dest: Place, value: int) -> None:
    """Set an LR to a number, sign-extended from 16 bits."""
    m.write(dest, value)


@instruction("add", "lr", 2, DEST, SRC_A, SRC_B)
def add(m: Cycle, dest: Place, a: Place, b: Place) -> None:
    """Set an LR to the sum of two registers, modulo 2^32."""
    m.write(dest, m.old(a) + m.old(b))


@instruction("sub", "lr", 3, DEST, SRC_A, SRC_B)
def sub(m: Cycle, dest: Place, a: Place, b: Place) -> None:
    """Set an LR to the difference of two registers, modulo 2^32."""
    m.write(dest, m.old(a) - m.old(b))


# ---- xmem

OFFSET = Operand("offset", L, "added to the base, unsigned", "byte").at(151, 148)
BASE = Operand("base", C, "the base address", "byte").at(143, 140)


def address(m: Cycle, offset: Place, base: Place, size: int = LANES) -> Value:
    distance, origin = m.new(offset), m.old(base)
    start = m.note(NoteKind.ADDRESS, distance + origin)
    message = (
        f"{size} bytes at address {{start:#x}} ({{origin:#x}} {{distance:+}}, which does not wrap) "
        f"are out of bounds: XMEM ends at {XMEM.size:#x}"
    )
    values = {"start": start, "origin": origin, "distance": signed(distance)}
    m.require(start <= XMEM.size - size, XMEM_RANGE, message, **values)
    return start


@instruction("str_acc_reg", "xmem", 0, OFFSET, BASE, counter="xmem_writes", simulated=True)
def str_acc_reg(m: Cycle, offset: Place, base: Place) -> None:
    """Store all 512 bytes of the accumulator, as it was before this bundle."""
    data = bitcast(stored(m.old(R_ACC)), m.mode.element)
    m.write(XMEM, data, at=address(m, offset, base, data.lanes))


@instruction(
    "ldr_mult_reg", "xmem", 1, Operand("dest", M, "the input to fill").at(153, 152), OFFSET, BASE
)
def ldr_mult_reg(m: Cycle, dest: Place, offset: Place, base: Place) -> None:
    """Load 128 bytes into a multiplier input. A multiply in this bundle sees them."""
    m.write(dest, m.load(XMEM, address(m, offset, base), LANES))


@instruction(
    "ldr_cyclic_mult_reg", "xmem", 2, OFFSET, BASE,
    Operand("index", L, "where in the ring they go: a multiple of 128", "byte").at(147, 144),
)  # fmt: skip
def ldr_cyclic_mult_reg(m: Cycle, offset: Place, base: Place, index: Place) -> None:
    """Load 128 bytes into a quarter of `r_cyclic`. A multiply in this bundle sees them."""
    data, at = m.load(XMEM, address(m, offset, base), LANES), m.new(index)
    message = "the ring index is {at}, which is not a multiple of 128"
    m.require((at & 127).eq(0), BAD_OPERAND, message, at=signed(at))
    m.write(R_CYCLIC, data, at=at & 384)


@instruction("ldr_mult_mask_reg", "xmem", 3, OFFSET, BASE)
def ldr_mult_mask_reg(m: Cycle, offset: Place, base: Place) -> None:
    """Load 128 bytes into `r_mask`, as eight masks. A multiply in this bundle sees them."""
    m.write(R_MASK, bitcast(m.load(XMEM, address(m, offset, base), LANES), U8))


@instruction("xmem.store_aaq_result", "xmem", 5, OFFSET, BASE, counter="xmem_writes")
def store_aaq_result(m: Cycle, offset: Place, base: Place) -> None:
    """Store the 128 bytes of `aaq_result`, as it was before this bundle."""
    m.write(XMEM, m.old(AAQ_RESULT), at=address(m, offset, base))


# ---- mult

INPUT = Operand("ra", M, "the multiplier input").at(136, 135)
RING_INDEX = Operand("rc_idx", L, "where to read `r_cyclic`", "byte").at(134, 131)
MASKING = (
    Operand("mask_offset", L, "which of the eight masks applies").at(130, 127),
    Operand("mask_shift", L, "how far the mask moves up, signed", "lane").at(126, 123),
)


def multiply(m: Cycle, x: Value, y: Value, which: Place, shift: Place) -> None:
    message = "cr15 names no mode: it must be 0, 1 or 2 for a multiply"
    m.require(m.mode is not NO_MODE, BAD_MODE, message)
    chosen = m.new(which) & 7
    m.caution(CautionKind.MASK_NOT_LOADED, chosen.ne(0), f"the mask that {which.name} picks")
    masks, lanes = m.new(R_MASK), m.new(shift)
    x, y = m.mode.decode(x), m.mode.decode(y)
    for factor in (x, y):
        if not factor.lanes:
            m.note(NoteKind.FACTOR, factor)
    m.write_lazily(MULT_RES, lambda: masked(m, x * y, lanes_left_on(masks, chosen, lanes), 0))


@shared
def lanes_left_on(masks: Value, chosen: Value, shift: Value) -> Value:
    off, lanes = bitcast(part(masks, chosen * 16, 16), MASK), signed(shift)
    up, down = clamp(lanes, 0, 127), clamp(0 - lanes, 0, 127)
    in_reach = (lanes > -LANES) & (lanes < LANES)
    return ~either(shift.eq(0), off, select(in_reach, (off << up) >> down, 0))


def ring(m: Cycle, index: Place) -> Value:
    return m.read_part(R_CYCLIC, "new", m.new(index) & 511, window)


def scale_ring(m: Cycle, index: Place, which: Place, shift: Place, scalar: Place) -> None:
    """Multiply the ring by a register's low byte. Here the ring ends, and ones follow it."""
    one = m.mode.decoder.one if isinstance(m.mode.decoder, Fp8) else 1

    def padded_window(contents: Value, start: Value) -> Value:
        padded = part(concat(contents, splat(one, m.mode.element)), minimum(start, 512))
        return either(start <= 384, part(contents, start), padded)

    elements = m.read_part(R_CYCLIC, "new", m.new(index), padded_window)
    m.caution(
        CautionKind.FLOAT_AS_INTEGER, scalar.register is AAQ, "takes only its low byte", scalar
    )
    low_byte = signed(m.old(scalar), 8) if m.mode is INT8 else m.old(scalar) & 0xFF
    multiply(m, low_byte, elements, which, shift)


@instruction("mult.ee", "mult", 0, INPUT, RING_INDEX, *MASKING)
def mult_ee(m: Cycle, source: Place, index: Place, *masking: Place) -> None:
    """Multiply an input by 128 bytes of the ring, lane by lane."""
    multiply(m, m.new(source), ring(m, index), *masking)


@instruction("mult.ev", "mult", 1, INPUT, RING_INDEX, *MASKING)
def mult_ev(m: Cycle, source: Place, index: Place, *masking: Place) -> None:
    """Multiply every byte of an input by one byte of the ring.

    The reference toolchain calls it deprecated, but its application guide uses it.
    """
    multiply(m, m.new(source), element(m.new(R_CYCLIC), m.new(index) & 511), *masking)


@instruction(
    "mult.ve", "mult", 2, INPUT, RING_INDEX, *MASKING,
    Operand("ra_idx", L, "which byte of the input, modulo 128", "byte").at(122, 119),
)  # fmt: skip
def mult_ve(m: Cycle, source: Place, index: Place, which: Place, shift: Place, pick: Place) -> None:
    """Multiply 128 bytes of the ring by one byte of an input."""
    multiply(m, element(m.new(source), m.new(pick) & 127), ring(m, index), which, shift)


@instruction(
    "mult.ve.cr", "mult", 4, RING_INDEX, *MASKING,
    Operand("scalar", C, "its low byte is the factor").at(118, 115),
)  # fmt: skip
def mult_ve_cr(m: Cycle, *operands: Place) -> None:
    """Multiply 128 bytes of the ring by the low byte of a CR.

    The ring does not wrap here: bytes past its end count as 1.
    """
    scale_ring(m, *operands)


@instruction(
    "mult.ve.aaq", "mult", 5, RING_INDEX, *MASKING,
    Operand("scalar", A, "its low byte is the factor").at(114, 113),
)  # fmt: skip
def mult_ve_aaq(m: Cycle, *operands: Place) -> None:
    """Multiply 128 bytes of the ring by the low byte of an AAQ register, even if it holds a float.

    The ring does not wrap here: bytes past its end count as 1.
    """
    scale_ring(m, *operands)


# ---- acc

TERM = Operand("aaq", A, "a value that applies to every lane").at(108, 107)


def as_lane(m: Cycle, register: Place) -> Value:
    as_integer = m.mode is INT8 and register.register is AAQ
    m.caution(CautionKind.FLOAT_AS_INTEGER, as_integer, "reads its bits as an integer", register)
    return signed(m.old(register)) if m.mode is INT8 else bitcast(m.old(register), F32)


def add_register(m: Cycle, register: Place, first: Value, *others: Value) -> None:
    m.caution(CautionKind.FLOAT_AS_INTEGER, True, "adds its bits as an integer", register)
    if m.mode is INT8:
        m.write(R_ACC, sum(others, first) + signed(m.old(register)))
    else:
        exact = sum((convert(lanes, F64) for lanes in others), convert(first, F64))
        m.write(R_ACC, convert(exact + convert(m.old(register), F64), F32))


@instruction("acc", "acc", 0)
def acc(m: Cycle) -> None:
    """Add the latest products to the accumulator, lane by lane."""
    m.write(R_ACC, m.old(R_ACC) + m.new(MULT_RES))


@instruction("acc.first", "acc", 1)
def acc_first(m: Cycle) -> None:
    """Start the accumulator from the latest products."""
    m.write(R_ACC, m.new(MULT_RES))


@instruction("reset_acc", "acc", 2)
def reset_acc(m: Cycle) -> None:
    """Set every lane of the accumulator to zero."""
    m.write(R_ACC, splat(0, m.mode.lane))


@instruction("acc.add_aaq", "acc", 4, TERM)
def acc_add_aaq(m: Cycle, term: Place) -> None:
    """Add the latest products and an AAQ register to the accumulator.

    In the FP8 modes the register's bits count as an unsigned integer, not as a float.
    """
    add_register(m, term, m.old(R_ACC), m.new(MULT_RES))


@instruction("acc.add_aaq.first", "acc", 5, TERM)
def acc_add_aaq_first(m: Cycle, term: Place) -> None:
    """Start the accumulator from the latest products plus an AAQ register.

    In the FP8 modes the register's bits count as an unsigned integer, not as a float.
    """
    add_register(m, term, m.new(MULT_RES))


@instruction("acc.max", "acc", 6, TERM)
def acc_max(m: Cycle, floor: Place) -> None:
    """Keep in each lane the greatest of the accumulator, the product and an AAQ register."""
    m.write(R_ACC, greater(greater(m.old(R_ACC), m.new(MULT_RES)), as_lane(m, floor)))


@instruction("acc.max.first", "acc", 7, TERM)
def acc_max_first(m: Cycle, floor: Place) -> None:
    """Start each lane of the accumulator from the greater of the product and an AAQ register."""
    m.write(R_ACC, greater(m.new(MULT_RES), as_lane(m, floor)))


MISLEADING_COLUMNS = {
    "on_inv": "`on_inv` keeps every column; `on_expand` keeps the odd ones",
    "on_expand": "`on_expand` keeps the odd columns, unpadded; `reserved5` pads the even ones",
    "on_inv_expand": "`on_inv_expand` keeps every column; `reserved7` pads the odd ones",
}
MISLEADING_ROWS = {"on_inv": "`on_inv` keeps every row; `reserved3` keeps the odd ones"}


@instruction(
    "acc.stride", "acc", 8,
    Operand("elements_in_row", W, "the width of the matrix", "lane").at(106, 105),
    Operand("horizontal_stride", H, "which columns are kept").at(104, 102),
    Operand("vertical_stride", V, "which rows are kept").at(101, 100),
    Operand("offset", L, "the quarter of the accumulator to start at").at(99, 96),
)  # fmt: skip
def acc_stride(m: Cycle, width: str, across: str, down: str, quarter: Place) -> None:
    """View the products as a matrix, and copy some columns and rows into the accumulator.

    Several keywords mislead. For columns, `on` keeps the even ones and `on_expand` the odd ones;
    `reserved5` and `reserved7` do the same and pad each row with zeros. For rows, `on` keeps the
    even ones and `reserved3` the odd ones. Every other keyword keeps everything.
    """

    def kept(count: int, code: int) -> range:
        # The field is really three flags: enable, odd, pad.
        return range(code >> 1 & 1, count, 2) if code & 1 else range(count)

    surprises = ". ".join(filter(None, (MISLEADING_COLUMNS.get(across), MISLEADING_ROWS.get(down))))
    m.caution(CautionKind.MISLEADING_KEYWORD, bool(surprises), surprises)
    size, code = int(width), H.codes[across]
    zeros = [LANES] * (size // 2) if code & 0b101 == 0b101 else []
    rows = (
        [row * size + column for column in kept(size, code)] + zeros
        for row in kept(LANES // size, V.codes[down])
    )
    stride(m, [lane for row in rows for lane in row], quarter, BAD_OPERAND)


# ---- aaq


@instruction(
    "agg", "aaq", 1,
    Operand("reduction", G, "how the lanes are combined").at(93, 93),
    Operand("then", P, "the function applied to the result").at(92, 91),
    Operand("factor", C, "the factor of `value_cr`").at(90, 87),
    Operand("dest", A, "the register that is written").at(86, 85),
)  # fmt: skip
def agg(m: Cycle, reduction: str, then: str, factor: Place, dest: Place) -> None:
    """Reduce the accumulator to one number, and put it in an AAQ register.

    `max` includes the register's own old value. `inv` and `inv_sqrt` give 0 where they are
    undefined, and leave the bits of a float even in `int8`.
    """
    lanes = m.new(R_ACC)
    if reduction == "sum":
        reduced = total(lanes)
    else:
        reduced = greater(running_maximum(element(lanes, 0), lanes), as_lane(m, dest))
    result = convert(reduced, F64)
    match then:
        case "value_cr":
            result *= convert(as_lane(m, factor), F64)
        case "inv":
            result = select(result.eq(0), 0, 1 / result)
        case "inv_sqrt":
            result = select(result > 0, 1 / sqrt(result), 0)
    if m.mode is INT8 and then.startswith("value"):
        # Binary64 is exact for every result that fits.
        fits, word = (result >= -(2**31)) & (result < 2**31), convert(result, INT)
    else:
        m.caution(CautionKind.LEAVES_FLOAT, True, f"`{then}` leaves a float in {dest.name}", dest)
        rounded = convert(result, F32)
        fits, word = finite(rounded) | ~finite(result), bitcast(stored(rounded), INT)
    m.require(fits, AGG_OVERFLOW, "the result, {result:g}, does not fit in 32 bits", result=result)
    m.write(dest, word)


@instruction("aaq", "aaq", 2)
def aaq(m: Cycle) -> None:
    """Put the top byte of each lane of the accumulator in `aaq_result`. Only for `int8`.

    Nothing is clamped or rounded, so sums of ordinary size give only 0 or -1.
    """
    m.require(m.mode is INT8, BAD_MODE, "`aaq` runs only in INT8 mode")
    m.write(AAQ_RESULT, convert(bitcast(m.new(R_ACC), I32) >> 24, m.mode.element))


# ---- cond

LEFT = Operand("reg1", L, "the register that is tested").at(17, 14)
RIGHT = Operand("reg2", L, "what it is compared with").at(13, 10)
IGNORED = Operand("reg2", L, "required, but ignored").at(13, 10)
LABEL = Operand("label", T, "where to go").at(9, 0)


@instruction("beq", "cond", 0, LEFT, RIGHT, LABEL)
def beq(m: Cycle, a: Place, b: Place, target: int) -> None:
    """Branch if two LRs are equal."""
    m.jump(target, m.old(a).eq(m.old(b)))


@instruction("bne", "cond", 1, LEFT, RIGHT, LABEL)
def bne(m: Cycle, a: Place, b: Place, target: int) -> None:
    """Branch if two LRs differ."""
    m.jump(target, m.old(a).ne(m.old(b)))


@instruction("blt", "cond", 2, LEFT, RIGHT, LABEL)
def blt(m: Cycle, a: Place, b: Place, target: int) -> None:
    """Branch if the first LR is less than the second, as signed numbers."""
    m.jump(target, signed(m.old(a)) < signed(m.old(b)))


@instruction("bnz", "cond", 3, LEFT, IGNORED, LABEL)
def bnz(m: Cycle, a: Place, ignored: Place, target: int) -> None:
    """Branch if the first LR is not zero. The second plays no part."""
    m.caution(CautionKind.IGNORED_OPERAND, a != ignored, f"compares {a.name} with zero", ignored)
    m.jump(target, m.old(a).ne(0))


@instruction("bz", "cond", 4, LEFT, IGNORED, LABEL)
def bz(m: Cycle, a: Place, ignored: Place, target: int) -> None:
    """Branch if the first LR is zero. The second plays no part."""
    m.caution(CautionKind.IGNORED_OPERAND, a != ignored, f"compares {a.name} with zero", ignored)
    m.jump(target, m.old(a).eq(0))


@instruction("b", "cond", 5, LABEL)
def branch(m: Cycle, target: int) -> None:
    """Branch always."""
    m.jump(target)


@instruction("br", "cond", 6, Operand("reg", L, "the address to go to", "bundle").at(17, 14))
def br(m: Cycle, target: Place) -> None:
    """Branch to the address in an LR. 1024 or more ends the run."""
    m.jump(m.old(target))


@instruction("bkpt", "cond", 7)
def bkpt(m: Cycle) -> None:
    """End the run after this bundle. Despite its name, it does not enter a debugger."""
    m.halt()
