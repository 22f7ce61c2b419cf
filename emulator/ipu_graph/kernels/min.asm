{# ipu:vertex
input  x:   float32[4, 256]
input  y:   float32[4, 256]
output out: float32[4, 256]
scratchpad lines: int = 8
#}
{% from "passes.jinja" import sweep with context %}

# out = min(x, y). The accumulator has only a maximum.
{% if dtype == "float32" %}
    # -max(-x, -y), at three cycles a line.
    {{ sweep("largest", out, [("MAX", x, -1), ("MAX", y, -1)]) }}
    {{ sweep("negate", out, [("ADD", out, -1)]) }}
{% else %}
    # x + y - max(x, y), at five: the least integer has no negative, but the sum may wrap.
    {{ sweep("largest", out, [("MAX", x, 1), ("MAX", y, 1)]) }}
    {{ sweep("other", out, [("ADD", x, 1), ("ADD", y, 1), ("SUB", out, 1)]) }}
{% endif %}
    BKPT;;
