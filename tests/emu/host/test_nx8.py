import numpy as np
import pytest

import ipu_emu
import ipu_lang
from ipu_emu import nx8
from ipu_lang.isa.formats.cr_words import QF_LAYOUT
from ipu_lang.project import RowFormat

QFS = {"e4": 0x0148, "e1": 0x0118, "dynamic": 0x1108, "s0e3w6": 0x0036}
COPY = ipu_lang.assemble(
    """LD.MULT r0 lr0 cr0;;
    MULT.VE lr0 cr1 0 lr0 cr15.L cr2.L; ACC.ADD.FIRST;
    ACTIVATE.QUANTIZE identity cr15.L cr3.L cr1 lr0; HALT;;"""
)


def test_a_row_worked_out_from_the_manual():
    codes, meta = nx8.encode([8, -12, 1, 8.5, *[0] * 124], "e4")
    assert (list(codes[:5]), meta) == ([0x00, 0x84, 0x18, 0x01, 0x78], 130)
    assert list(nx8.decode(codes, meta, "e4")[:5]) == [8, -12, 1, 9, 0]


@pytest.mark.parametrize("format", QFS)
def test_the_machine_reads_and_writes_the_same(format):
    codes, meta = nx8.encode(np.random.default_rng(0).standard_normal(128) * 100, "e5")
    crs = {2: 0x0158, 3: QFS[format]}
    state = ipu_emu.run(COPY, cr=crs, xmem={0: codes}, xmem_meta={0: meta}).state
    values = nx8.decode(codes, meta, "e5")
    assert state.register("r_acc") == values.tobytes()
    stored = nx8.encode(values, format)
    assert (state.xmem[128:256], state.row_meta(1)) == (stored.codes.tobytes(), stored.meta)


def test_each_row_has_its_own_scale():
    values = np.arange(1, 9) * 2.0 ** np.arange(-60, 60, 20).reshape(2, 3, 1)
    values = np.tile(values, 16)
    rows = nx8.encode(values)
    assert rows.meta.tolist() == [[70, 90, 110], [130, 150, 170]]
    np.testing.assert_array_equal(nx8.decode(*rows), values)


@pytest.mark.parametrize(
    ("call", "problem"),
    [
        (lambda: nx8.encode([0, np.nan] * 64), r"element \[1\] is NaN"),
        (lambda: nx8.encode(np.zeros((2, 100))), "must be 128"),
        (lambda: nx8.encode(np.zeros(128), "fp32"), "not an NX8 format"),
        (lambda: nx8.decode(np.zeros(128), 0, "e9"), "not an NX8 format"),
        (lambda: nx8.decode(np.zeros((2, 128)), [0]), r"metadata of shape \(2,\)"),
    ],
)
def test_refusals(call, problem):
    with pytest.raises(ValueError, match=problem):
        call()


@pytest.mark.parametrize("format", QFS)
def test_many_rows_are_compiled_and_give_the_interpreted_bits(format):
    rng = np.random.default_rng(0)
    values = rng.standard_normal((40, 128)) * 2.0 ** rng.integers(-140, 120, (40, 1))
    values[0], values[1, :3] = 0, [np.inf, -np.inf, -0.0]
    for function in (nx8._encoding, nx8._decoding):
        function.cache_clear()
    few = nx8.encode(values, format)
    decoded = nx8.decode(*few, format)
    many = nx8.encode(np.tile(values, (60, 1, 1)), format)
    assert (many.codes == few.codes).all() and (many.meta == few.meta).all()
    assert nx8.decode(*many, format).tobytes() == decoded.tobytes() * 60
    assert nx8.encode(values[:0], format).codes.shape == (0, 128)


def decoded_by_definition(codes, meta, sign_bits, exponent_bits, width):
    fraction_bits, top = width - exponent_bits - sign_bits, (1 << exponent_bits) - 1
    element = codes.astype(int) >> (8 - width)
    exponent = element >> fraction_bits & top
    significand = (element % 2**fraction_bits) / 2**fraction_bits + (exponent < top)
    magnitude = significand * 2.0 ** ((meta[:, None] & 0xFF) - 127 - np.minimum(exponent, top - 1))
    with np.errstate(over="ignore"):
        return np.where((codes >> 7) & sign_bits, -magnitude, magnitude).astype(np.float32)


@pytest.mark.parametrize("cpu", ["", pytest.param("baseline", marks=pytest.mark.slow)])
@pytest.mark.parametrize("format", ["e1", "e4", "e5", "e7", "s0e4w8", "s0e3w6", "dynamic"])
def test_every_code_decodes_as_defined_at_every_scale(format, cpu, monkeypatch):
    monkeypatch.setenv("IPU_NATIVE_CPU", cpu)
    nx8._decoding.cache_clear()
    codes = np.tile(np.arange(256, dtype=np.uint8).reshape(2, 128), (512, 1))
    meta = np.arange(1024) // 2
    width, exponent_bits, sign_bits, dynamic = (
        packed.field.get(RowFormat.named(format).qf) for packed in QF_LAYOUT
    )
    if dynamic:
        exponent_bits = 1 + (meta[:, None] >> 8)
    expected = decoded_by_definition(codes, meta, sign_bits, exponent_bits, width)
    for _engine in ("interpreter", "native"):  # the second call has seen enough rows to compile
        assert nx8.decode(codes, meta, format).tobytes() == expected.tobytes()
