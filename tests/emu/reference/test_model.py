import json
import struct

import numpy as np
import pytest

import ipu_lang
from ipu_emu.commit import CommitRecord, FaultInfo, RegWrite
from ipu_emu.errors import ConfigurationError, CrContentError, EmulatorError
from ipu_emu.reference import (
    ReferenceModel,
    RunResult,
    RunState,
    Status,
    TraceWriter,
    XmemAccess,
    read_trace,
)
from ipu_emu.trace import EMULATOR_VERSION
from ipu_isa.cr_halves import constant, ds, pack_halves, qf
from ipu_isa.faults import ArithmeticEvent, FaultId
from ipu_isa.formats import ElementFormat
from ipu_isa.nx8 import Nx8Format
from ipu_isa.trace_schema import SCHEMA_VERSION, isa_digest

STORES = """
      SET lr6 cr4;;
next: ACTIVATE.QUANTIZE identity cr15.L cr9.L cr0 lr5;;
      INC lr5 4;;
      BNE lr5 lr6 next;;
      HALT;;
"""
EXACT = "ACTIVATE.EXACT identity cr15.L cr0 lr0;; HALT;;"
E4 = qf(Nx8Format(sign=1, exp_format=4, num_bits=8))


def words(source):
    return list(ipu_lang.assemble(source, "2026.10").words)


def model_of(source, fmt=ElementFormat.NX8, engine="auto", **crs):
    model = ReferenceModel(fmt, engine=engine)
    model.load_program(ipu_lang.assemble(source, "2026.10").binary)
    for name, value in ({"cr9": E4} | crs).items():
        model.write_register("cr", value, int(name[2:]))
    return model


def stepped(model):
    records = [model.step()]
    while model.status.state is RunState.RUNNING:
        records.append(model.step())
    return records


@pytest.mark.parametrize(("limit", "count"), [(12, 11), (8, 8)])
def test_the_published_check(limit, count):
    model = model_of(STORES, cr4=limit)
    model.write_register("r_acc", struct.pack("<f", 1.0) * 128)
    model.write_xmem(0, b"\xff" * 16 * 128)
    records = stepped(model)
    assert [record.cycle for record in records] == list(range(count))
    assert records[0].reg_writes == (RegWrite("lr", 6, limit, None, None),)
    assert sum(bool(r.xmem_writes and r.xmem_meta_writes) for r in records) == limit // 4
    assert model.read_xmem((limit - 4) * 128, 4) == bytes(4)
    assert model.read_xmem_metadata(4 * 128) == 127
    assert (records[-1].outcome, records[-1].pc_after) == ("halt", 1024)
    assert model.status == Status(RunState.HALTED, 4, None)


def test_steps_runs_and_traces_agree(tmp_path):
    model = model_of(STORES, cr4=12)
    with TraceWriter(tmp_path / "stepped.jsonl", model.trace_header()) as writer:
        writer.write_all(records := stepped(model))
    result = RunResult(model.status, 11, False)
    assert model_of(STORES, cr4=12).run() == result
    assert model_of(STORES, cr4=12).run(trace=tmp_path / "run.jsonl") == result
    assert (tmp_path / "run.jsonl").read_bytes() == (tmp_path / "stepped.jsonl").read_bytes()
    header, read = read_trace(tmp_path / "run.jsonl")
    assert read == records
    keys = ("schema_version", "isa_digest", "emulator_version")
    assert [header[key] for key in keys] == [SCHEMA_VERSION, isa_digest(), EMULATOR_VERSION]


def test_a_trace_of_the_rest_of_a_run_is_numbered_from_zero(tmp_path):
    model = model_of(STORES, cr4=4)
    model.step()
    with TraceWriter(tmp_path / "t", model.trace_header()) as writer:
        assert model.run(trace=writer).cycles == 4
    assert [(r.cycle, r.pc_before) for r in read_trace(tmp_path / "t")[1]][:2] == [(0, 1), (1, 2)]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "t: the trace is empty"),
        ('{"cycle": 0}', "t:1: this is not a trace header"),
        ('{}\n{"fault": null}', "t:2: this is not a trace record: it has no key 'cycle'"),
        ('{}\n\n{"cycle": 0, "pc_be', "t:3: this is not a trace record"),
        ('{}\n{"cycle": "0"}', '`cycle` must be an integer, not "0"'),
        (f"{{}}\n{json.dumps(CommitRecord(0, 0, 1, outcome='HALT').to_json())}", "not 'HALT'"),
        ("{}\n[1]", "t:2: this is not a trace record"),
    ],
)
def test_a_damaged_trace_is_refused_at_its_line(tmp_path, text, problem):
    (tmp_path / "t").write_text(text)
    with pytest.raises(ValueError, match=problem):
        read_trace(tmp_path / "t")


def test_the_published_traces_come_from_steps_and_read_back(shared, tmp_path):
    lines = (shared / "conformance/2026.10/published.jsonl").read_text().splitlines()
    traces = [
        case["expect"]["trace"] for case in map(json.loads, lines) if "trace" in case["expect"]
    ]
    assert traces
    for trace in traces:
        (tmp_path / "t").write_text("\n".join(map(json.dumps, [{}, *trace])))
        assert [record.to_json() for record in read_trace(tmp_path / "t")[1]] == trace


def test_the_states_refuse_what_the_reference_does():
    model = model_of("INC lr0 1;; HALT;;")
    model.step()
    assert model.status == Status(RunState.RUNNING, 1)
    for write in (
        lambda: model.load_program([]),
        lambda: model.write_register("lr", 1),
        lambda: model.write_xmem(0, b"x"),
        lambda: model.write_xmem_metadata(0, 1),
        lambda: model.bind_tables(None),
    ):
        with pytest.raises(ConfigurationError, match="while the model is running"):
            write()
    model.step()
    for run in (model.step, model.run):
        with pytest.raises(ConfigurationError, match="has halted"):
            run()
    model.load_program(words("INC lr0 1;; HALT;;"))
    assert (model.status, model.stats().cycles) == (Status(RunState.HALTED, 0), 0)
    assert (model.step().cycle, model.read_register("lr")) == (0, 2)


def test_a_reset_keeps_only_the_program():
    model = model_of("LD.MULT r0 lr0 cr1;; HALT;;")
    model.bind_tables({0: (0, 1)})
    model.write_xmem(0, b"x")
    model.set_fault_enable(FaultId.F9, False)
    record = model.step()
    assert (record.outcome, record.fault) == ("fault", FaultInfo(FaultId.F6, 0))
    assert model.status == Status(RunState.FAULTED, 0, FaultId.F6)
    assert model.fault_flags() == {FaultId.F6}
    for refused in (model.step, lambda: model.load_program([])):
        with pytest.raises(ConfigurationError, match="reset it first"):
            refused()
    model.reset(ElementFormat.FP32)
    assert (model.tables(), model.read_xmem(0, 1), model.fault_flags()) == (None, b"\0", set())
    assert model.fault_enabled(FaultId.F9)
    assert (model.run().cycles, model.trace_header()["format"]) == (2, "fp32")


def test_a_model_without_a_program_faults_on_its_first_fetch():
    assert ReferenceModel().step().fault == FaultInfo(FaultId.F2, 0)


@pytest.mark.parametrize(
    ("call", "problem"),
    [
        (lambda m: m.load_program(bytes(27)), "not a whole number"),
        (lambda m: m.load_program([1 << 209]), "does not fit in 209 bits"),
        (lambda m: m.load_program(b"\xff" * 28), "does not fit in 209 bits"),
        (lambda m: m.load_program([0] * 1025), "the limit is 1024"),
        (lambda m: m.load_program("k.bin"), "not text or a path"),
        (lambda m: m.load_program(words(EXACT)), "only in fp32"),
        (lambda m: m.reset("int8"), "int8"),
        (lambda m: m.write_register("cr", 1, 1), "cr1 is fixed"),
        (lambda m: m.write_register("lr", -1), "unsigned integer"),
        (lambda m: m.write_register("lr", True), "unsigned integer"),
        (lambda m: m.write_register("lr", 2**32), "unsigned integer"),
        (lambda m: m.write_register("r", bytes(127), 1), "takes 128 bytes, not 127"),
        (lambda m: m.write_register("r_acc", 512), "bytes-like"),
        (lambda m: m.read_register("r", 2), "no index 2"),
        (lambda m: m.read_register("r0"), "no register 'r0'"),
        (lambda m: m.read_xmem(-1, 1), "out of bounds"),
        (lambda m: m.write_xmem_metadata(1, 0), "not the start of a row"),
        (lambda m: m.write_xmem_metadata(0, 1 << 16), "16 bits"),
        (lambda m: m.read_xmem_metadata(16384 * 128), "out of bounds"),
        (lambda m: m.bind_tables({0: (16383, 2)}), "16384 rows"),
        (lambda m: m.set_fault_enable(FaultId.F3, False), "F-3 cannot be disabled"),
        (lambda m: m.run(-1), "cannot be -1"),
    ],
)
def test_a_refusal_changes_nothing(call, problem):
    model = model_of("HALT;;")
    with pytest.raises(ConfigurationError, match=problem):
        call(model)
    assert model.run() == RunResult(Status(RunState.HALTED, 0), 1)


def test_a_reset_to_nx8_is_refused_for_an_fp32_program():
    model = model_of(EXACT, ElementFormat.FP32)
    with pytest.raises(ConfigurationError, match="only in fp32"):
        model.reset(ElementFormat.NX8)
    assert model.run().cycles == 2


@pytest.mark.parametrize("fmt", ElementFormat)
def test_every_register_exists_in_both_modes(fmt):
    sizes = {"r": (2, 128), "r_cyclic": (1, 512), "r_meta": (2, 2), "r_cyclic_meta": (4, 2)}
    sizes |= {"r_mask": (1, 128), "mult_res": (1, 512), "r_acc": (1, 512), "aaq_lut": (1, 550)}
    sizes |= {"mem_bypass": (1, 128), "r_wide_debug": (2, 512), "r_cyclic_wide_debug": (1, 2048)}
    model, rng = ReferenceModel(fmt), np.random.default_rng(0)
    written = {(n, i): rng.bytes(size) for n, (count, size) in sizes.items() for i in range(count)}
    for (name, index), data in written.items():
        model.write_register(name, data, index)
    assert {key: model.read_register(*key) for key in written} == written


@pytest.mark.parametrize("is_traced", [False, True])
def test_the_cycle_limit_is_a_fault_unless_it_is_disabled(tmp_path, is_traced):
    trace = tmp_path / "t" if is_traced else None
    model = model_of(STORES, cr4=12)
    assert model.run(3, trace=trace) == RunResult(Status(RunState.FAULTED, 3, FaultId.F9), 3)
    assert not trace or read_trace(trace)[1][-1].fault == FaultInfo(FaultId.F9, 3)
    for limit, flags in ((10, {FaultId.F9}), (11, set()), (0, set())):
        model = model_of(STORES, cr4=12)
        model.set_fault_enable(FaultId.F9, False)
        assert (model.run(limit, trace=trace).cycles, model.fault_flags()) == (11, flags)


def test_a_disabled_fault_still_sets_its_flag():
    model = ReferenceModel()
    model.load_program([words("HALT;;")[0] | 15 << 180])
    model.set_fault_enable(FaultId.F1, False)
    model.set_fault_enable(FaultId.F7, False)
    assert model.step().outcome == "halt"
    assert (model.fault_flags(), model.fault_enabled(FaultId.F7)) == ({FaultId.F1}, False)


@pytest.mark.parametrize("run", [ReferenceModel.step, ReferenceModel.run])
def test_an_unnumbered_fault_is_an_exception(run):
    source = "ACTIVATE.QUANTIZE identity cr15.L cr9.L cr0 lr0;; HALT;;"
    with pytest.raises(CrContentError, match="not a legal QF"):
        run(model_of(source, cr9=0))
    model = model_of(source)
    model.write_register("r_acc", np.full(128, np.nan, np.float32))
    with pytest.raises(EmulatorError, match="NaN") as raised:
        run(model)
    assert not isinstance(raised.value, ConfigurationError)


def test_arithmetic_flags_are_sticky():
    model = model_of("ACC.ADD;; HALT;;")
    for name in ("mult_res", "r_acc"):
        model.write_register(name, np.full(128, 3e38, np.float32))
    assert [r.arith_events for r in stepped(model)] == [(ArithmeticEvent.ACC_OVERFLOW,), ()]
    assert model.arith_flags() == {ArithmeticEvent.ACC_OVERFLOW}


@pytest.mark.parametrize("engine", ["interpreter", "native"])
@pytest.mark.parametrize(("fmt", "one"), [("nx8", constant(0, 127, 4)), ("fp32", 0x3F80_0000)])
def test_lane_operations_follow_the_mask_the_ds_and_the_factor(engine, fmt, one):
    source = """
        MULT.RC.VV lr0 r0 0 lr0 cr15.L cr9.L;;
        MULT.VE lr0 cr1 0 lr0 cr2.L cr9.L;;
        MULT.EE lr0 cr3 1 lr0 cr15.L cr9.L;;
        MULT.RC.VE lr0 cr0 1 lr0 cr2.L cr9.L; HALT;;
    """
    model = model_of(source, fmt, engine, cr2=ds(10, 4, 3), cr3=one)
    model.write_register("r_mask", b"\xff" * 16 + b"\x0f" + bytes(111))
    model.run()
    stats = model.stats()
    assert (stats.mult_active_cycles, stats.cycles) == (4, 4)
    assert (stats.mult_lane_ops, stats.mult_identity_lane_ops) == (128 + 30 + 4 + 4, 30 + 4)
    assert (stats.lane_occupancy, stats.effective_mac_utilization) == (166 / 512, 132 / 512)


def test_observers_see_each_access_until_they_stop():
    source = """
        INC lr2 1; LD.MULT r0 lr2 cr3; ACTIVATE.EXACT identity cr15.L cr1 lr0;;
        LD.MASK lr0 cr3;;
        DEC lr2 2; LD.MULT r0 lr2 cr3;;
    """
    model, reads, accesses, stopped = model_of(source, "fp32", cr3=5), [], [], []
    model.bind_tables({5: (20, 2), 1: (30, 1)})
    model.observe_xmem_reads(lambda *read: reads.append(read))
    model.observe_xmem_accesses(accesses.append)
    stop = model.observe_xmem_accesses(stopped.append)
    model.step()
    stop()
    assert model.run().status.fault is FaultId.F6
    assert reads == [(21 * 512, 512), (20 * 512, 128)]
    assert stopped == [
        XmemAccess(0, 0, "LD.MULT", "read", 3, 2, 5, 1, 21, 5, 20),
        XmemAccess(0, 0, "ACTIVATE.EXACT", "write", 1, 0, 1, 0, 30, 1, 30),
    ]
    assert [(access.cycle, access.offset) for access in accesses[2:]] == [(1, 0), (2, -1)]


def test_cr_words_have_the_layouts_of_the_isa():
    assert (E4, ds(), ds(10, 4, 3, 2)) == (0x148, 0x1080, 0x3A0A)
    assert qf(Nx8Format(sign=1, exp_format=0, num_bits=8, dynamic=True)) == 0x1108
    assert (pack_halves(-1, 2), constant(0x12, 127, 4)) == (0x2_FFFF, 0x14_7F12)
    for bad in (lambda: pack_halves(1 << 16), lambda: ds(num_partitions=3), lambda: ds(256)):
        with pytest.raises(ValueError):
            bad()
