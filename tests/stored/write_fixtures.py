"""Write the stored files of one release. Run it with that release's Python, and only once.

    python tests/stored/write_fixtures.py tests/fixtures/VERSION

The folder must hold the sources, in `project/`.
"""

import io
import json
import os
import pickle
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
from observe import observe

import ipu_emu
import ipu_graph
import ipu_lang
from ipu_emu import DType, IpuState, profiling
from ipu_emu.ipu_config import decode_dstructure
from ipu_lang.analysis import analyse
from ipu_lang.lints import diagnose
from ipu_lang.source import Source

CASES = {"sum03": "int8", "sum08": "fp32", "sum10": "rows"}
DATA = (np.arange(2048) % 7 + 1).astype(np.uint8)
CRS = {
    "2026.03": {2: 0x4000},
    "2026.08": {2: 4, 3: 32},
    "2026.10": {2: 4, 3: 32, 6: 0x0148, 15: 0x1080},
}


def main(folder):
    os.chdir(folder / "project")
    for name, case in CASES.items():
        ipu("assemble", f"{name}.asm", "-o", f"../{name}.bin")
        ipu("assemble", f"{name}.asm", "-o", f"../{name}.mem")
        typed = f"step 9\nsave ../{name}.save.json\nsnapshot ../{name}.snapshot.json\n"
        ipu("debug", f"{name}.asm", "--case", case, typed=typed)
    expected = {}
    with zipfile.ZipFile(folder / "pickles.zip", "w") as archive:
        for name, value, protocol in pickles():
            data = dumps(value, protocol)
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
            expected[name] = observe(pickle.loads(data))
    lines = (f"{json.dumps(name)}: {json.dumps(seen)}" for name, seen in expected.items())
    (folder / "pickles.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def ipu(*arguments, typed=""):
    command = [sys.executable, "-m", "ipu_lang", *arguments]
    subprocess.run(command, input=typed.encode(), stdout=subprocess.DEVNULL, check=True)


def dumps(value, protocol):
    class RelativePickler(pickle.Pickler):
        def reducer_override(self, part):
            if isinstance(part, Path) and part.is_absolute():
                return Path(os.path.relpath(part)).__reduce__()
            return NotImplemented

    file = io.BytesIO()
    RelativePickler(file, protocol).dump(value)
    assert os.fsencode(Path.cwd()) not in file.getvalue()
    return file.getvalue()


def pickles():
    for name, value in objects():
        yield name, value, 4
    for protocol in (0, 1, 2, 3, 5):
        yield f"words-protocol-{protocol}", started("sum08.asm", words=True), protocol
    for protocol in (2, 3, 5):
        yield f"source-protocol-{protocol}", started("sum08.asm"), protocol
        yield f"linted-protocol-{protocol}", linted("sum08.asm"), protocol


def objects():
    for name in CASES:
        file = f"{name}.asm"
        program = ipu_lang.load_program(file)
        yield f"{name}-reset", IpuState(isa=program.isa)
        yield f"{name}-words", started(file, words=True)
        yield f"{name}-source", started(file)
        yield f"{name}-profiled", profiled(file)
        yield f"{name}-linted", linted(file)
        yield f"{name}-program", program
        yield f"{name}-result", ipu_emu.run(program, cr=CRS[program.isa], check=True)
        beyond = CRS[program.isa] | {2 if name == "sum03" else 3: 0x7000_0000}
        faulted = ipu_emu.run(program, cr=beyond)
        assert faulted.fault
        yield f"{name}-faulted", faulted
    yield "sum03-fp8", started("sum03.asm", dtype=DType.FP8_E5M2)
    yield "sum08-fp8", started("sum08.asm", dtype=DType.E4, elu_alpha=0.25)
    wide = {"wide_vector_debug": True}
    yield "sum08-fp32", started("sum08.asm", **wide, wide_vector_quantize_output=True)
    yield "sum08-int32", started("sum08.asm", **wide, wide_vector_arithmetic="int32")
    yield "sum10-fp32", started("sum10.asm", **wide)
    yield "library-kernel", started("copy/copy.asm", steps=1)
    yield "vertex", started("vertex.asm", steps=1)
    yield "overlaid", overlaid()
    yield "hardware-program", ipu_lang.assemble("BKPT;;", path="k.asm", target="hardware")
    yield "registers", started("sum08.asm").snapshot_regfile()
    yield "errors", [raised(ipu_lang.assemble, "INC lr1, 1;;"), raised(run_past_memory)]
    yield "values", [DType.E4, ipu_emu.WideVectorArithmetic.INT32, started("sum08.asm").stats]
    yield "dstructure", decode_dstructure(0x240)
    yield "sharded", ipu_graph.tile_put_sharded(np.eye(3, dtype=np.float32), (0, 2, 5))
    yield "device", [ipu_graph.IpuDevice(4), ipu_graph.ShapedArray((2, 3), np.float32)]


def started(file, steps=9, words=False, **settings):
    """Return a state that is paused in the middle of a run."""
    program = ipu_lang.load_program(file)
    state = IpuState(**settings)
    ipu_emu.load_program(state, list(program.words) if words else program)
    state.xmem.write_address(0, DATA)
    for index, value in CRS[program.isa].items():
        state.regfile.set_cr(index, value)
    if program.isa == "2026.10":
        for row in range(4):
            state.set_row_meta(row, 0x007F)
    for _ in range(steps):
        ipu_emu.execute_next_instruction(state)
    return state


def profiled(file):
    state = started(file)
    with profiling.recording() as records, suppress(ipu_emu.EmulatorError):
        ipu_emu.run_until_complete(state, max_cycles=10)
    assert profiling.profile_of(records[0]).loops
    return state


def linted(file):
    """Return a state whose listing has cached its flow analysis, as under `ipu run`."""
    analysis = analyse(Source.read(file))
    diagnose(analysis)
    state = started(file)
    state.load(analysis.program())
    assert vars(state.machine.program.listing)["flow"].loops
    return state


def overlaid():
    state = started("sum08.asm", steps=0)
    ipu_emu.load_program(state, ipu_lang.assemble("INC lr7 3;;", path="patch.asm"))
    return state


def run_past_memory():
    state = started("sum10.asm")
    state.regfile.set_cr(3, 0x7000_0000)
    ipu_emu.run_until_complete(state)


def raised(function, *arguments):
    try:
        function(*arguments)
    except Exception as error:
        return error
    raise AssertionError(f"{function.__name__} raised nothing")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
