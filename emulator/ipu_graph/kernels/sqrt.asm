{# ipu:vertex
input  x:   float32[4, 256]
output out: float32[4, 256]
scratchpad lines: int = 8
#}
{% from "passes.jinja" import sweep with context %}

# out = 1 / rsqrt(x), at two cycles a line.
    {{ sweep("root", out, [("ADD", x, 1)], "rsqrt") }}
    {{ sweep("invert", out, [("ADD", out, 1)], "reciprocal") }}
    BKPT;;
