{# ipu:vertex
input  x:   float32[4, 300]
output out: float32[4, 300]
temp   scalars: float32[4, 1]
attribute log2e: float = 1.442695
scratchpad rows: int = 4
scratchpad columns: int = 300
#}
{% from "passes.jinja" import by_row, fold_rows, sweep, unmasked, zero with context %}

# The softmax of each row of x, at eight cycles for a row of one line.
    {{ fold_rows("largest", scalars, x, "MAX") }}

    # Subtracting before scaling keeps the result accurate however large x is.
{% call by_row("subtract", out, x, scalars) %}
    MULT.RC.VE {{ zero }} cr1 {{ unmasked }}; ACC.ADD.FIRST;;
    MULT.EE {{ zero }} cr1 {{ unmasked }}; ACC.SUB;
{% endcall %}
    LDR_MULT_REG r0 {{ zero }} {{ log2e.base }};;
    {{ sweep("exp", out, [("ADD", out, log2e)], "exp2", rows * ((columns + 127) // 128)) }}

    {{ fold_rows("total", scalars, out, "SUM", "reciprocal") }}
{% call by_row("scale", out, out, scalars) %}
    MULT.RC.VE {{ zero }} {{ zero }} {{ unmasked }}; ACC.ADD.FIRST;
{% endcall %}
    BKPT;;
