{# ipu:vertex
input  w:        float32[9, 128]
input  one:      float32[128]
input  x:        float32[8, 9, 128]
input  bias:     float32[8, 128]
input  residual: float32[8, 128]
output out:      float32[8, 128]
attribute accumulation: str = "ADD"
attribute weighted: bool = true
attribute addends: int = 1
attribute function: str = "identity"
scratchpad factor: int = 0
scratchpad taps: int = 9
scratchpad stride: int = 9
scratchpad lanes: int = 128
scratchpad items: int = 8
#}
# ipu: isa=2026.10
{% from "steps.jinja" import zero, start, clear, scale, store, repeat with context %}

# out = function(the sum or maximum of x * w or x * factor over `taps` rows, + bias + residual).
#
# It serves pooling, depthwise convolution, and reductions across rows. An item has `stride` rows.
{% set item, first_x, at_x, tap = "lr1", "lr2", "lr3", "lr4" %}

    {{ start(one if accumulation == "ADD" and not addends else none) }}
    SET {{ item }} cr0;;
    SET {{ first_x }} cr0;;
next_item:
{% if accumulation == "MAX" %}
    {{ scale(x, first_x, cr(factor)) }}
    ACC.MAX.FIRST;;
{% else %}
    {% for addend in [bias, residual][:addends] %}
        {{ scale(addend, item) }}
        ACC.ADD{{ ".FIRST" if loop.first else "" }};;
    {% else %}
        {{ clear(one) }}
    {% endfor %}
{% endif %}
    SET {{ at_x }} {{ first_x }};;
    SET {{ tap }} cr0;;
    BZ {{ half(taps) }} done;;
next_tap:
{% if weighted %}
    LD.MULT r0 {{ tap }} {{ w.base }};;
    LD.MULT.CYCLIC {{ at_x }} {{ x.base }} {{ zero }};;
    MULT.RC.VV {{ zero }} r0 0 {{ zero }} cr15.L {{ x.qf }};;
{% else %}
    {{ scale(x, at_x, cr(factor)) }}
{% endif %}
    ACC.{{ accumulation }};;
    INC {{ at_x }} 1;;
    {{ repeat("next_tap", tap, half(taps)) }}
done:
    {{ store(out, item, lanes, function) }}
    ADD {{ first_x }} {{ first_x }} {{ half(stride) }};;
    {{ repeat("next_item", item, half(items)) }}
    HALT;;
