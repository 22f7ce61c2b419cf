"""Programs to debug, and a way to name their lines."""

import numpy as np

SUM = """\
{% set row = "lr1" %}{% set rows = "cr2" %}{% set out = "cr3" %}
{% from "parts.inc" import add_row %}
{% macro bump(counter, times) %}
{% for turn in range(times) %}
    INC {{ counter }} 1;;                      # @bump
{% endfor %}
{% endmacro %}
{% macro twice(counter) %}
    INC lr9 1;;                                # @twice
    {{ bump(counter, 2) }}                     # @inner
    INC lr9 1;;                                # @after
{% endmacro %}
    SET {{ row }} cr0;;                        # @start
    {{ twice("lr5") }}                         # @outer
    # @comment
top:
    {{ add_row(row) }}                         # @add
    INC {{ row }} 1;                           # @store
    STR_ACC_REG {{ row }} {{ out }};;          # @second
    BLT {{ row }} {{ rows }} top;;             # @branch
    BKPT;;                                     # @end
# @beyond
"""
PARTS = """\
{% macro add_row(row) %}
    LDR_CYCLIC_MULT_REG {{ row }} cr0 lr0;;    # @load
    MULT.RC.VE lr0 cr1 0 lr0 cr15; ACC.ADD;;   # @multiply
{% endmacro %}
"""
X = np.arange(512, dtype=np.float32).reshape(4, 128)
CASES = """\
[[case]]
name = "four"
program = "sum.asm"
mode = "fp32"
cr = { 2 = 4, 3 = 63 }
load = [{ name = "x", file = "x.npy", address = 0 }]
expect = [{ name = "y", file = "y.npy", address = 0x8000 }]

[[case]]
name = "two"
program = "sum.asm"
mode = "fp32"
cr = { 2 = 2, 3 = 63 }
"""
PROJECT = {
    "sum.asm": SUM,
    "parts.inc": PARTS,
    "ipu.toml": CASES,
    "x.npy": X,
    "y.npy": X.cumsum(axis=0),
}
"""Running sums of four rows: 5 cycles to start, 4 for each row, and the halt."""

ENDLESS = "top: INC lr1 1;;\nSTR_ACC_REG lr0 cr2; B top;;\n"


def line(mark):
    """The line of `SUM` or `PARTS` that has `@mark` in its comment."""
    numbered = (pair for text in (SUM, PARTS) for pair in enumerate(text.splitlines(), 1))
    return next(number for number, text in numbered if text.endswith(f"@{mark}"))


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, np.ndarray):
            np.save(path, content)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
