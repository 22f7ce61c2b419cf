"""Load forwarding and the caches of decoded rows: where they apply, and that no bit changes."""

import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ipu_lang
from ipu_emu.core.machine import Machine
from ipu_emu.core.stops import NO_STOPS, Stops
from ipu_emu.engines.compilation_unit import CompilationUnit
from ipu_emu.engines.llvm import outlining, region
from ipu_emu.engines.llvm.loops import innermost_loops
from ipu_emu.engines.llvm.row_plan import RowPlan
from ipu_emu.engines.lowering import Hooks
from ipu_lang.isa import REVISIONS
from ipu_lang.isa.ops import Op
from ipu_lang.isa.semantics import Setup, semantics
from ipu_lang.isa.values import depends_only_on, walk
from tests.emu.engines.random_programs import contents, random_word

ISA = REVISIONS["2026.10"]
E4, E6, DYNAMIC, UNSIGNED = 0x0148, 0x0168, 0x1108, 0x0036
ROWS = 12

LOAD = "INC lr1 1; LD.MULT.CYCLIC lr1 cr0 lr2"
TIMES_ELEMENT = "MULT.RC.VE lr3 lr1 0 lr0 cr15.L cr2.L; ACC.ADD"
TIMES_ROW = "MULT.RC.VV lr3 r0 0 lr0 cr15.L cr2.L; ACC.ADD"
STORE = "ACTIVATE.QUANTIZE identity cr15.L cr2.L cr0 lr4"


def plan_of(mode, *bundles):
    program = ipu_lang.assemble(f"top: {';; '.join(bundles)}; BLT.S lr1 cr3 top;; HALT;;", ISA.name)
    code = CompilationUnit(Setup(ISA, ISA.modes[mode]), program.words, Hooks())
    steps = {address: code.step(address) for address in range(len(program.words))}
    [loop] = innermost_loops(steps)
    return RowPlan(steps, [loop]), loop


def decoded_from(fills):
    return [fill.copies[0].value.args[0].args[0].attr.name for fill in fills]


def test_windows_of_one_row_are_read_from_a_cache():
    plan, loop = plan_of("nx8", LOAD, TIMES_ELEMENT, TIMES_ELEMENT, TIMES_ELEMENT)
    values = [value for address in loop for value in plan.steps[address].values()]
    assert not any(node.op is Op.TABLE for node in walk(values))
    assert decoded_from(plan.fills[1]) == ["r_cyclic", "r_cyclic"]
    assert not plan.forwardings[loop]


def test_a_row_that_a_loop_does_not_load_is_decoded_before_it():
    plan, loop = plan_of("nx8", f"{LOAD}; {TIMES_ROW}")
    assert decoded_from(plan.fills[loop]) == ["r"]


@pytest.mark.parametrize(("mode", "decoded"), [("nx8", ["xmem"]), ("fp32", [])])
def test_streamed_rows_are_not_copied_into_the_ring(mode, decoded):
    plan, loop = plan_of(mode, f"{LOAD}; {TIMES_ELEMENT}")
    assert "r_cyclic" not in {store.storage.name for store in plan.steps[0].stores}
    assert decoded_from(plan.fills[0]) == decoded
    assert len(plan.write_backs([loop])) == 4


@pytest.mark.parametrize("other", [STORE, "BR lr5;; INC lr6 1"])
def test_a_loop_that_stores_or_has_a_computed_jump_copies_its_rows(other):
    plan, loop = plan_of("fp32", f"{LOAD}; {TIMES_ELEMENT}", other)
    assert not plan.forwardings[loop]


def test_scaled_reads_and_writes_meet_the_needs_of_a_cache():
    rng, setup, reads = random.Random(0), Setup(ISA, ISA.modes["nx8"]), 0
    for _ in range(300):
        bundle = semantics(setup, random_word(rng, ISA, 0, 1))
        assert all(depends_only_on(read.format, "cr") for read in bundle.scaled_reads)
        reads += len(bundle.scaled_reads)
        written = {write.storage.name for write in bundle.writes}
        for name in written & {"r", "r_cyclic", "xmem"}:
            assert f"{name}_meta" in written
    assert reads > 100


def random_bundle(rng, *, stores):
    """lr1 counts the inner loop, lr2 is a quarter of the ring, lr3 a window and lr4 a row."""
    qf = rng.choice(["cr2.L", "cr2.L", "cr2.H"])
    tail = f"0 lr0 cr15.L {qf}; ACC.{rng.choice(['ADD', 'SUB'])}"
    slots = [
        ["INC.MODP2 lr2 cr4 9", "NOP"],
        ["INC.MODP2 lr3 cr5 9", "SET lr3 lr2", "NOP"],
        [*["LD.MULT.CYCLIC lr1 cr0 lr2"] * 3, "LD.MULT r0 lr1 cr1", "LD.MULT r1 lr4 cr0", "NOP"],
        [
            f"MULT.RC.VE lr3 {rng.choice(['lr1', 'lr3', 'lr4', 'cr1'])} {tail}",
            f"MULT.RC.VV lr3 {rng.choice(['r0', 'r1'])} {tail}",
            f"MULT.RC.VS lr3 {tail}",
            f"MULT.{rng.choice(['VE', 'EE'])} lr3 cr1 {tail}",
        ],
        [f"ACTIVATE.QUANTIZE identity cr15.L {qf} cr0 lr4" if stores else "NOP"],
    ]
    return "; ".join(chosen for slot in slots if (chosen := rng.choice(slot)) != "NOP")


def random_loops(rng):
    """Two inner loops in an endless one, which overwrites the rows that they read."""
    bundles = [f"outer: INC.MODP2 lr4 cr1 3; {random_bundle(rng, stores=True)}"]
    for name in ("first", "second"):
        body = [random_bundle(rng, stores=rng.random() < 0.1) for _ in range(rng.choice([1, 1, 3]))]
        if len(body) > 1 and rng.random() < 0.5:
            body[0] += "; BEQ lr1 lr4 outer"
        body[0] = f"{name}: {body[0]}"
        body[-1] += f"; INC lr1 1; BLT.S lr1 cr3 {name}"
        bundles += ["SET lr1 cr0", *body]
    return ipu_lang.assemble(";;\n".join([*bundles, "B outer", ""]), ISA.name)


def overwrite(machine, seed):
    """Give new rows, formats, trip counts and strides, as a host may between two runs."""
    rng, generator = random.Random(seed), np.random.default_rng(seed)
    if machine.mode.scaled:
        machine.write(0, generator.bytes(ROWS * 128))
        meta = generator.integers(120, 128, ROWS) + 256 * generator.integers(2, size=ROWS)
        np.asarray(machine.view("xmem_meta").cast("H"))[:ROWS] = meta
    else:
        machine.write(0, generator.standard_normal((ROWS, 128), np.float32))
    machine.view("r_acc")[:] = bytes(512)
    low, high = rng.choices([E4, E4, E6, DYNAMIC, UNSIGNED], k=2)
    machine.set_cr(2, high << 16 | low)
    machine.set_cr(3, rng.randrange(ROWS - 2))
    machine.set_cr(4, rng.choice([0, 128, 128, 256, 64]))  # the last one faults
    machine.set_cr(5, rng.choice([0, 128, 1, 127]))
    machine.set_lr(2, 0)
    machine.set_lr(3, rng.choice([0, 0, 128, 450]))


def compare_engines(mode, seed):
    rng = random.Random(f"{mode} {seed}")
    program = random_loops(rng)
    plain, native = machines = [Machine(ISA, mode, engine) for engine in ("interpreter", "native")]
    stops = Stops(frozenset({rng.randrange(4)})) if rng.random() < 0.2 else NO_STOPS
    for attempt in range(20):
        cycles = rng.randrange(100)
        for machine in machines:
            if not attempt:
                machine.load(program)
            overwrite(machine, attempt)
        expected, actual = (machine.run(cycles, stops, resume=True) for machine in machines)
        assert (actual.reason, actual.fault) == (expected.reason, expected.fault)
        assert contents(native) == contents(plain)
    return plain.cycles


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 9))]
)
@pytest.mark.parametrize("mode", ["nx8", "fp32"])
def test_engines_agree_on_loops(mode, seed):
    assert compare_engines(mode, seed) > 20


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(9, 13))
@pytest.mark.parametrize("mode", ["nx8", "fp32"])
def test_engines_agree_on_loops_compiled_as_a_large_program(mode, seed, monkeypatch):
    monkeypatch.setattr(outlining, "_INLINE_BUDGET", 0)
    monkeypatch.setattr(region, "_MANY_CALLERS", 0)
    assert compare_engines(mode, seed) > 20


def test_machines_on_threads_do_not_share_a_cache():
    loop = f"top: {LOAD}; {TIMES_ELEMENT}; BLT.S lr1 cr3 top"
    program = ipu_lang.assemble(f"outer: SET lr1 cr0;; {loop};; B outer;;", ISA.name)

    def accumulated(seed):
        machine = Machine(ISA, "nx8", "native")
        machine.load(program)
        overwrite(machine, seed)
        machine.set_cr(3, ROWS - 2)
        machine.view("r")[:], machine.view("r_meta")[:] = bytes(range(256)), b"\x7f\0\x7f\0"
        machine.run(300_000)
        return bytes(machine.view("r_acc"))

    expected = list(map(accumulated, range(8)))
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(accumulated, range(8))) == expected
    assert len(set(expected)) == 8
