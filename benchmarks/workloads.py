"""The kernels that the engines are measured on, each with the C loop that does the same work."""

from __future__ import annotations

import ctypes
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

import ipu_lang
from ipu_emu import cases
from ipu_emu.core.machine import Machine
from ipu_lang.project import cases_for

ROOT = Path(__file__).parent.parent

MAC = """
    LDR_MULT_REG r0 lr0 cr0;;
    LDR_CYCLIC_MULT_REG lr0 cr0 lr0;;
top:
    INC lr1 1; INCR_MOD_POW2 lr2 cr1 7; LDR_CYCLIC_MULT_REG lr2 cr0 lr0;
    MULT.RC.VE lr0 lr2 0 lr0 cr15; ACC.ADD; BLT lr1 cr4 top;;
    STR_ACC_REG lr0 cr3;;
    BKPT;;
"""
MAC_LOOPS = ("mac_int8", "mac_fp32")

# By the name of the C function: the program in examples/kernels, and its case.
KERNELS = {
    "matmul_int8": ("matmul.asm", "int8"),
    "matmul_fp8": ("matmul.asm", "fp8"),
    "matmul_fp32": ("matmul.asm", "fp32"),
    "matmul_nx8": ("matmul_nx8.asm", "e4"),
    "conv3x3": ("conv3x3.asm", "int8"),
    "conv3x3_nx8": ("conv3x3_nx8.asm", "e4"),
    "softmax": ("softmax.asm", "fp32"),
}


def prepare(folder: Path) -> None:
    """Put the examples, their data and the compiled loops into a folder."""
    for part in ("examples/kernels", "examples/fully_connected"):
        shutil.copytree(ROOT / part, folder / part)
    for script in folder.glob("examples/*/prepare.py"):
        subprocess.run([sys.executable, script], check=True)
    compiler = os.environ.get("CC", "cc")
    # A fused multiply-add would be other arithmetic, with other results.
    flags = ["-O3", "-march=native", "-ffp-contract=off", "-shared", "-fPIC"]
    if platform.machine() == "x86_64":
        flags.append("-mprefer-vector-width=512")  # as the translated code does
    source = Path(__file__).with_name("loops.c")
    subprocess.run([compiler, *flags, source, "-o", folder / "loops.so", "-lm"], check=True)


def machine_for(folder: Path, name: str, engine: str, mac_cycles: int = 0) -> Machine:
    if name in KERNELS:
        program, case_name = KERNELS[name]
        [case] = (
            c for c in cases_for(folder / "examples/kernels" / program) if c.name == case_name
        )
        return cases.prepare(cases.build(case), engine)
    mode, rng = name.removeprefix("mac_"), np.random.default_rng(0)
    program = ipu_lang.assemble(MAC)
    machine = Machine(program.revision, mode, engine)
    machine.load(program)
    size = 128, 128
    machine.write(0, rng.bytes(128 * 128) if mode == "int8" else rng.random(size, np.float32))
    for index, value in {2: mac_cycles, 3: 128, 4: mac_cycles - 1}.items():
        machine.set_cr(index, value)
    return machine


def c_loop(folder: Path, name: str, machine: Machine) -> Callable[[], object]:
    """One whole pass of a kernel over the machine's memory."""
    memories = (n if n in machine.revision.places else "xmem" for n in ("xmem", "xmem_meta"))
    buffers = [*map(machine.view, memories), machine.cr]
    pointers = (ctypes.c_void_p * 3)(*(np.asarray(buffer).ctypes.data for buffer in buffers))
    function = getattr(ctypes.CDLL(str(folder / "loops.so")), name)
    return lambda: function(pointers)


def run_for(machine: Machine, cycles: int) -> None:
    """Start the program again each time that it halts."""
    while machine.cycles < cycles:
        stop = machine.run(cycles - machine.cycles)
        assert stop.fault is None, stop.fault
        if machine.halted:
            machine.pc = 0
