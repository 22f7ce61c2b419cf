{# ipu:vertex
input  x:   float32[4, 256]
output out: float32[4, 256]
scratchpad lines: int = 8
#}
{% from "passes.jinja" import sweep with context %}

# out = max(x, -x), at two cycles a line.
    {{ sweep("line", out, [("MAX", x, 1), ("MAX", x, -1)]) }}
    BKPT;;
