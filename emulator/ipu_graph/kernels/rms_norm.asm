{# ipu:vertex
input  x:   float32[4, 300]
input  factors: float32[2]    # 1 / columns, and epsilon
output out: float32[4, 300]
temp   scalars: float32[4, 1]
scratchpad rows: int = 4
scratchpad columns: int = 300
#}
{% from "passes.jinja" import by_row, fold_rows, sweep, unmasked, zero with context %}

# out = x / sqrt(mean(x * x) + epsilon) for each row of x, at five cycles for a row of one line.
    {{ fold_rows("squares", scalars, x, "SUM", squared=true) }}

{% set per_column, epsilon = {"lane": 0}, {"lane": 1} %}
    LDR_MULT_REG r0 {{ zero }} {{ factors.base }};;
    {{ sweep("root", scalars, [("ADD", scalars, per_column), ("ADD", none, epsilon)], "rsqrt", rows) }}

{% call by_row("scale", out, x, scalars) %}
    MULT.RC.VE {{ zero }} {{ zero }} {{ unmasked }}; ACC.ADD.FIRST;
{% endcall %}
    BKPT;;
