{# ipu:vertex
input  b:                  float32[300, 128]
input  one:                float32[128]
input  a:                  float32[8, 3, 128]
input  bias:               float32[8, 128]
input  residual:           float32[8, 128]
input  residual_remainder: float32[8, 128]
output out:                float32[8, 128]
output remainder:          float32[8, 128]
attribute addends: int = 2
attribute has_remainder: bool = false
attribute has_whole: bool = true
attribute has_rest: bool = true
attribute is_bounded: bool = false
attribute function: str = "identity"
scratchpad whole: int = 2
scratchpad rest: int = 44
scratchpad rows: int = 3
scratchpad stride: int = 3
scratchpad lanes: int = 128
scratchpad items: int = 8
#}
# ipu: isa=2026.10
{% from "steps.jinja" import zero, start, clear, scale, store, store_remainder, repeat with context %}

# out = function(a @ b + bias + residual), for 128 columns of b. A convolution's taps are more rows.
#
# A row of a stays in r0, while the rows of b that its elements scale stream through the ring. An
# item has `stride` rows of a, and `rows` of them count. The first `whole` of those are full, and the
# others have `rest` elements.
{% set item, first_a, at_a, at_b, row, k = "lr1", "lr2", "lr3", "lr4", "lr5", "lr6" %}

{% macro products(name, count, end) %}
    {% if is_bounded %}
        BGE.S {{ row }} {{ end }} {{ name }}_done;;
    {% endif %}
{{ name }}_row:
    LD.MULT r0 {{ at_a }} {{ a.base }};;
    INC {{ at_a }} 1;;
    INC {{ row }} 1;;
    SET {{ k }} cr0;;
{{ name }}_term:
    LD.MULT.CYCLIC {{ at_b }} {{ b.base }} {{ zero }};;
    MULT.RC.VE {{ zero }} {{ k }} 0 {{ zero }} cr15.L {{ b.qf }};;
    ACC.ADD;;
    INC {{ at_b }} 1;;
    {{ repeat(name ~ "_term", k, count) }}
    BLT.S {{ row }} {{ end }} {{ name }}_row;;
    {% if is_bounded %}
    {{ name }}_done:
        NOP;;
    {% endif %}
{% endmacro %}

    {{ start(none if addends else one) }}
    SET {{ item }} cr0;;
    SET {{ first_a }} cr0;;
next_item:
{% if addends %}
    {{ scale(bias, item) }}
    ACC.ADD.FIRST;;
{% else %}
    {{ clear(one) }}
{% endif %}
    SET {{ at_a }} {{ first_a }};;
    SET {{ at_b }} cr0;;
    SET {{ row }} cr0;;
{% if has_whole %}
    {{ products("whole", half(128), half(whole)) }}
{% endif %}
{% if has_rest %}
    {{ products("rest", half(rest), half(rows)) }}
{% endif %}
{# Last, as a large residual would round each product that follows it more coarsely. #}
{% for addend in [bias, residual, residual_remainder][1:addends] %}
    {{ scale(addend, item, like=residual) }}
    ACC.ADD;;
{% endfor %}
    {{ store(out, item, lanes, function) }}
{% if has_remainder %}
    {{ store_remainder(out, remainder, item, lanes) }}
{% endif %}
    ADD {{ first_a }} {{ first_a }} {{ half(stride) }};;
    {{ repeat("next_item", item, half(items)) }}
    HALT;;
