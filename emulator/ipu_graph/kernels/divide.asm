{# ipu:vertex
input  x:   float32[4, 256]
input  y:   float32[4, 256]
output out: float32[4, 256]
scratchpad lines: int = 8
#}
{% from "passes.jinja" import product, sweep with context %}

# out = x * (1 / y), at three cycles a line.
    {{ sweep("invert", out, [("ADD", y, 1)], "reciprocal") }}
    {{ product("scale", out, x, out) }}
    BKPT;;
