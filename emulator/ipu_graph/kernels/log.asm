{# ipu:vertex
input  x:   float32[4, 256]
output out: float32[4, 256]
temp   half:  float32[4, 256]
temp   ratio: float32[4, 256]
attribute one: float = 1.0
attribute minus_half: float = -0.5
attribute ln2: float = 0.693147
attribute gain: float = 2.885390        # 2 / ln(2)
attribute first_gain: float = 738.6599  # 256 times that
scratchpad lines: int = 8
#}
{% from "passes.jinja" import product, sweep, zero with context %}

# out = ln(x), at 43 cycles a line. There is no instruction for it, so `out` holds a guess y of
# log2(x), which is corrected by ratio = x / exp2(y). For a ratio r near 1,
# log2(r) is nearly gain * (r - 1) / (r + 1), which is gain * (1 - 2 / (r + 1)).
{% macro find_ratio(label) %}
    # In two halves, so that nothing overflows at either end of the range of x.
    {{ sweep(label ~ "_half", half, [("ADD", out, minus_half)], "exp2") }}
    {{ product(label ~ "_once", ratio, x, half) }}
    {{ product(label ~ "_twice", ratio, ratio, half) }}
{% endmacro %}

    LDR_MULT_REG r0 {{ zero }} {{ one.base }};;

    # The 256th root of any float is near 1, which gives the first guess.
{% for root in range(8) %}
    {{ sweep("root" ~ root, ratio, [("ADD", ratio if root else x, 1)], "rsqrt") }}
{% endfor %}
    {{ sweep("invert", ratio, [("ADD", ratio, 1), ("ADD", none, one)], "reciprocal") }}
    {{ sweep("centre", ratio, [("ADD", ratio, -2), ("ADD", none, one)]) }}
    {{ sweep("guess", out, [("ADD", ratio, first_gain)]) }}

    # Two of Halley's steps.
{% for step in ("halley1", "halley2") %}
    {{ find_ratio(step) }}
    {{ sweep(step ~ "_invert", ratio, [("ADD", ratio, 1), ("ADD", none, one)], "reciprocal") }}
    {% set correction = [("SUB", ratio, gain), ("SUB", ratio, gain), ("ADD", none, gain)] %}
    {{ sweep(step, out, correction + [("ADD", out, 1)]) }}
{% endfor %}

    # One of Newton's, which rounds less: ln(x) = ratio - 1 + y * ln(2).
    {{ find_ratio("newton") }}
    {{ sweep("newton", out, [("ADD", ratio, 1), ("SUB", none, one), ("ADD", out, ln2)]) }}
    BKPT;;
