{# ipu:vertex
input  x:   float32[4, 256]
output out: float32[4, 256]
attribute log2e: float = 1.442695
scratchpad lines: int = 8
#}
{% from "passes.jinja" import sweep, zero with context %}

# out = exp2(x * log2(e)), at one cycle a line.
    LDR_MULT_REG r0 {{ zero }} {{ log2e.base }};;
    {{ sweep("line", out, [("ADD", x, log2e)], "exp2") }}
    BKPT;;
