"""A cocotb bench that runs `lr_unit.v` in lock step with the reference model.

python bench.py         # the design agrees on every cycle
python bench.py --bug   # a planted bug is reported at its cycle
"""

import argparse
import sys
import tempfile
from pathlib import Path

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import FallingEdge
from cocotb_tools.runner import get_results, get_runner

from ipu_as.lark_tree import assemble
from ipu_emu.reference import ReferenceModel, RunState
from ipu_isa.cr_halves import pack_halves
from ipu_isa.formats import ElementFormat

HERE = Path(__file__).resolve().parent
CRS = {2: pack_halves(5, -3), 3: 6, 4: 0x00C8_6400}


@cocotb.test()
async def lock_step(dut):
    words = assemble((HERE / "walk.asm").read_text())
    model = ReferenceModel(ElementFormat.NX8)
    model.load_program(words)
    for index, value in CRS.items():
        model.write_register("cr", value, index)

    dut.crs.value = sum(model.read_register("cr", index) << 32 * index for index in range(16))
    dut.reset.value = 1
    Clock(dut.clk, 10, unit="ns").start()
    await FallingEdge(dut.clk)
    await FallingEdge(dut.clk)
    dut.reset.value = 0

    while True:
        # The design has no branch unit, so the model chooses each bundle.
        record = model.step()
        assert record.fault is None, record.fault
        dut.word.value = words[record.pc_before]
        await FallingEdge(dut.clk)
        compare(dut, model, record)
        if model.status.state is RunState.HALTED:
            break
    cocotb.log.info(f"the design and the model agree on all {model.stats().cycles} cycles")


def compare(dut, model, record):
    lrs = dut.lrs.value.to_unsigned()
    for index in range(16):
        got, expected = lrs >> 32 * index & 0xFFFF_FFFF, model.read_register("lr", index)
        if got != expected:
            instructions = ", ".join(slot.mnemonic for slot in record.slots)
            raise AssertionError(
                f"cycle {record.cycle}, bundle {record.pc_before} ({instructions}): "
                f"lr{index} is {got:#010x} in the design and {expected:#010x} in the model"
            )


def main():
    parser = argparse.ArgumentParser(description="Build lr_unit.v with Icarus, and test it.")
    parser.add_argument("--bug", action="store_true", help="plant a bug in the design")
    parameters = {"BUG": int(parser.parse_args().bug)}
    runner = get_runner("icarus")
    with tempfile.TemporaryDirectory() as build:
        runner.build(
            sources=[HERE / "lr_unit.v"],
            hdl_toplevel="lr_unit",
            parameters=parameters,
            build_dir=build,
            timescale=("1ns", "1ps"),
        )
        _, failures = get_results(runner.test(test_module="bench", hdl_toplevel="lr_unit"))
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
