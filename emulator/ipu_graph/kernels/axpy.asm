{# ipu:vertex
input  x:   float32[4, 256]
input  y:   float32[4, 256]
output out: float32[4, 256]
constant factor: float32[1]
scratchpad lines: int = 8
#}
{% from "passes.jinja" import sweep, zero with context %}

# out = factor * x + y, at two cycles a line.
    LDR_MULT_REG r0 {{ zero }} {{ factor.base }};;
    {{ sweep("line", out, [("ADD", x, {"lane": 0}), ("ADD", y, 1)]) }}
    BKPT;;
