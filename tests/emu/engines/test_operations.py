"""Every reader of the value graph covers every operation, and each has the right class."""

import numpy as np
import pytest

from ipu_emu.checking.shadow import Shadow
from ipu_emu.engines.llvm.jit import Native, Translation
from ipu_emu.engines.lowering import LoweredBundle, Store
from ipu_emu.engines.numpy.interpreter import evaluate
from ipu_emu.engines.state import State
from ipu_lang.isa import revision_named
from ipu_lang.isa import values as v
from ipu_lang.isa.constant_folding import fold
from ipu_lang.isa.formats.fp8 import Fp8
from ipu_lang.isa.ops import Op, OpClass
from ipu_lang.isa.registers import Storage, contents
from ipu_lang.isa.rewriting import simplify, substitute
from ipu_lang.isa.semantics import Semantics
from ipu_lang.isa.subroutines import call, inlined
from ipu_lang.isa.values import BOOL, F32, F64, I32, INT, LANES, U32

FLOATS, INTEGERS = Storage("floats", F32, LANES), Storage("integers", I32, LANES)
WORDS = Storage("words", U32, 2)
TAGS = {storage: Storage(f"tags of {storage.name}", INT, LANES) for storage in (FLOATS, INTEGERS)}
F, N = contents(FLOATS), contents(INTEGERS)
A, B = v.element(contents(WORDS), 0), v.element(contents(WORDS), 1)

SAMPLES = {
    sample.op: sample
    for sample in (
        *(v.LANE_INDEX, F),
        *(F + F, F - 1.0, F * F, F / 3.0, N & 5, N | 5, N << 2, N >> 2),
        *(v.minimum(N, 9), v.maximum(N, 9), F < 2.0, F <= 2.0, N.eq(3), N.ne(3), ~(F < 2.0)),
        *(v.select(N < 50, F, 0), v.signed(v.element(N, 3), 4), v.convert(N, F32), v.finite(F)),
        *(v.sqrt(F), v.rint(F), v.libm("exp", v.convert(F, F64)), Fp8.saturating(4)(N)),
        *(v.either(A < B, F, v.convert(N, F32)), v.bitcast(F, I32), v.splat(v.element(F, 3), F32)),
        *(v.element(F, A), v.part(F, A, 16), v.insert(F, A, v.element(F, 0)), v.concat(F, F)),
        v.shuffle(F, range(LANES)[::-1]),
        *(v.total(F), v.greatest(F), v.any_of(N < 1), v.all_of(N < 100)),
        call(lambda lanes: (v.total(lanes), lanes - v.greatest(lanes)), F)[1],
    )
}
every_op = pytest.mark.parametrize("op", Op, ids=lambda op: op.name)
every_inner_op = pytest.mark.parametrize(
    "op", [op for op in Op if op.op_class is not OpClass.LEAF], ids=lambda op: op.name
)


def seeded_state():
    state = State(revision_named("2026.08"))
    rng = np.random.default_rng(0)
    state.array(FLOATS)[:] = rng.uniform(0, 4, LANES)
    state.array(INTEGERS)[:] = rng.permutation(LANES)
    state.array(WORDS)[:] = 3, 5
    return state


def computed(state, value):
    return np.atleast_1d(evaluate(state, [value])[0])


def compiled(state, value):
    result = Storage("result", value.kind, max(value.lanes, 1))
    bundle = LoweredBundle((), (Store(result, v.const(0), value),), v.FALSE, v.const(0))

    class OneBundle:
        identity = None

        def step(self, address):
            return bundle

    Native(Translation(OneBundle(), [0]), state).run(0, 1)
    return state.array(result)


@every_op
def test_both_engines_compute_each_operation_alike(op):
    value = v.select(SAMPLES[op], 1, 0) if SAMPLES[op].kind is BOOL else SAMPLES[op]
    state = seeded_state()
    assert compiled(state, value).tobytes() == computed(state, value).tobytes()


@pytest.mark.parametrize("number", [3e38, -3e38, np.inf, -np.inf, np.nan])
def test_lanes_are_finite_even_if_their_sum_is_not(number):
    state = seeded_state()
    state.array(FLOATS)[5::16] = number
    assert compiled(state, v.select(v.all_of(v.finite(F)), 1, 0))[0] == np.isfinite(number)


@pytest.mark.parametrize("cpu", ["", "baseline"])
@pytest.mark.parametrize(
    "format",
    [*map(Fp8.saturating, range(1, 8)), Fp8(4, 0x7E), Fp8(5, 0x7B, infinity=True)],
    ids=str,
)
def test_every_fp8_code_decodes_as_defined(format, cpu, monkeypatch):
    monkeypatch.setenv("IPU_NATIVE_CPU", cpu)
    special = [np.inf] * format.infinity + [np.nan] * LANES
    positive = np.float32([*map(format.magnitude, range(format.largest + 1)), *special][:LANES])
    state = seeded_state()
    for first, expected in ((0, positive), (128, -positive)):
        state.array(INTEGERS)[:] = range(first, first + LANES)
        for decoded in (compiled(state, format(N)), computed(state, format(N))):
            np.testing.assert_array_equal(decoded, expected)
            assert np.signbit(decoded[0]) == bool(first)


@every_op
def test_rewriting_keeps_the_result_of_each_operation(op):
    state = seeded_state()
    constants = {
        F: v.const(state.array(FLOATS).tolist(), F32),
        N: v.const(state.array(INTEGERS).tolist(), I32),
        A: v.const(3),
    }
    rewritten = simplify(substitute(SAMPLES[op], constants))
    assert computed(state, rewritten).tobytes() == computed(state, SAMPLES[op]).tobytes()


@every_op
def test_constant_folding_is_right_or_gives_up(op):
    state = seeded_state()
    folded = fold(SAMPLES[op], lambda storage, index: state.array(storage)[index].item())
    assert folded is None or folded == computed(state, SAMPLES[op])[0]


def lanes_changed_by(lane, value):
    """Find the lanes of a result that any of several changes to one input lane reaches."""
    state = seeded_state()
    before = computed(state, value)
    changed = set()
    for number, integer in ((np.nan, 3), (-7.0, 0), (1e9, 255), (np.inf, 1), (0.0, 4)):
        state.array(FLOATS)[lane] = number
        state.array(INTEGERS)[lane] = integer
        pairs = enumerate(zip(before, computed(state, value), strict=True))
        changed |= {index for index, (old, new) in pairs if old.tobytes() != new.tobytes()}
    return changed


@every_inner_op
def test_the_shadow_marks_each_lane_that_an_undefined_one_reaches(op):
    state = seeded_state()
    for tags in TAGS.values():
        state.array(tags)[3] = 1
    follow = Shadow(revision_named("2026.08"), Semantics(), 0, TAGS, {})
    shadow = computed(state, follow(SAMPLES[op]))
    assert lanes_changed_by(3, SAMPLES[op]) <= set(np.flatnonzero(shadow))


@every_inner_op
def test_each_operation_behaves_as_its_class_says(op):
    sample = SAMPLES[op]
    if op.op_class is OpClass.LANE_WISE:
        assert lanes_changed_by(3, sample) == ({3} if sample.lanes else {0})
    elif op.op_class is OpClass.REDUCTION:
        assert sample.args[0].lanes and not sample.lanes
    elif op.op_class is OpClass.COMPOSITE:
        assert inlined(sample) is F - v.greatest(F)
    else:
        state = seeded_state()
        copied = computed(state, sample).view(np.uint32)
        assert set(copied) <= set(state.array(FLOATS).view(np.uint32))
