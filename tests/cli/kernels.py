"""A small kernel with its data: y = 2x, for two rows."""

import numpy as np

DOUBLE = """\
{% macro store(row) -%}
    STR_ACC_REG {{ row }} cr2
{%- endmacro %}
{% for _ in range(rows | default(2)) %}
    LDR_CYCLIC_MULT_REG lr1 cr0 lr0;;
    MULT.RC.VE lr0 cr1 0 lr0 cr15; ACC.ADD.FIRST;;
    ACC.ADD; {{ store("lr1") }};;
    INC lr1 1;;
{% endfor %}
    BKPT;;
"""
X = np.arange(256, dtype=np.float32).reshape(2, 128)


def case(name="small", expect='{ file = "y.npy", address = 0x8000 }', more=""):
    return f"""
[[case]]
name = "{name}"
program = "double.asm"
mode = "fp32"
cr = {{ 2 = 64 }}
load = [{{ file = "x.npy", address = 0 }}]
expect = [{expect}]
{more}
"""


PROJECT = {"double.asm": DOUBLE, "x.npy": X, "y.npy": 2 * X, "ipu.toml": case()}

APP = """\
import numpy as np
from ipu_apps.base import IpuApp

class App(IpuApp):
    def setup(self, state):
        print("setting up")
        state.wide_vector_debug = True
        state.xmem.write_address(0, np.load(self.inputs_path).tobytes())
        state.regfile.set_cr(2, 64)
"""

COPY = """\
    LD.MULT.CYCLIC lr0 {{ cr.x }} lr0;;
    MULT.RC.VE lr0 cr1 0 lr0 {{ cr.formats }}.L {{ cr.formats }}.H; ACC.ADD.FIRST;
    ACTIVATE.QUANTIZE identity {{ cr.formats }}.L {{ cr.formats }}.H {{ cr.y }} lr0; HALT;;
"""
COPY_TOML = """\
[kernel]
formats = ["fp32", "e4"]
[derived]
formats = "halves(ds(128), case_qf)"
[inputs.x]
shape = [100]
[outputs.y]
shape = [100]
[abi]
x = "CR2"
y = "CR3"
formats = "CR4"
[cases.default]
[cases.mine]
inputs = { x = "x.npy" }
expected = { y = "y.npy" }
"""
LIBRARY = {
    "kernels/eltwise/copy/copy.asm": COPY,
    "kernels/eltwise/copy/kernel.toml": COPY_TOML,
    "kernels/eltwise/copy/x.npy": np.linspace(-3, 3, 100),
    "kernels/eltwise/copy/y.npy": np.linspace(-3, 3, 100),
}

VIA_SCRATCH = LIBRARY | {
    "kernels/eltwise/copy/copy.asm": COPY.replace("cr.y", "cr.t").replace(" HALT;;", ";")
    + COPY.replace("cr.x", "cr.t"),
    "kernels/eltwise/copy/kernel.toml": COPY_TOML.replace(
        "[abi]", '[scratch.t]\nshape = [100]\n[abi]\nt = "CR5"'
    ),
}
