{# ipu:vertex
input  x:   float32[4, 256]
input  y:   float32[4, 256]
output out: float32[4, 256]
attribute accumulation: str = "ADD"    # or SUB, or MAX
scratchpad lines: int = 8
#}
{% from "passes.jinja" import sweep with context %}

# out = x + y, x - y or max(x, y), at two cycles a line: there is one load slot.
    {{ sweep("line", out, [("ADD", x, 1), (accumulation, y, 1)]) }}
    BKPT;;
