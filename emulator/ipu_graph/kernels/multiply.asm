{# ipu:vertex
input  x:   float32[4, 256]
input  y:   float32[4, 256]
output out: float32[4, 256]
scratchpad lines: int = 8
#}
{% from "passes.jinja" import product with context %}

# out = x * y, at two cycles a line: there is one load slot.
    {{ product("line", out, x, y) }}
    BKPT;;
