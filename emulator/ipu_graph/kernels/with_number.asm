{# ipu:vertex
input  x:   float32[4, 256]
output out: float32[4, 256]
constant a: float32[1]
attribute formula: str = "x * a"
scratchpad lines: int = 8
#}
{% from "passes.jinja" import sweep, zero with context %}
{% set number = {"lane": 0} %}
{% set terms = {
    "x * a": [("ADD", x, number)],
    "x + a": [("ADD", x, 1), ("ADD", none, number)],
    "x - a": [("ADD", x, 1), ("SUB", none, number)],
    "a - x": [("ADD", x, -1), ("ADD", none, number)],
} %}

# out = the formula, at one cycle a line for a product and two for the others.
    LDR_MULT_REG r0 {{ zero }} {{ a.base }};;
    {{ sweep("line", out, terms[formula]) }}
    BKPT;;
