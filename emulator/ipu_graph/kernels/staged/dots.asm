{# ipu:vertex
input  b:   float32[3, 100, 128]
input  one: float32[128]
input  a:   float32[8, 3, 128]
output out: float32[8, 128]
attribute has_whole: bool = true
attribute function: str = "identity"
scratchpad whole: int = 2
scratchpad rest: int = 44
scratchpad stride: int = 100
scratchpad lanes: int = 100
scratchpad items: int = 8
#}
# ipu: isa=2026.10
{% from "steps.jinja" import zero, start, clear, store, repeat with context %}

# out = function(a @ b.T), for up to 128 rows of b: one dot product of two rows in each cycle.
#
# An item has `whole` full rows of a, and then one of `rest` elements. For each of those, b has
# `stride` rows, of which the first `lanes` count.
{% set item, at_a, first_b, at_b, column, chunk = "lr1", "lr2", "lr3", "lr4", "lr5", "lr6" %}

{% macro dots(name, count) %}
    LD.MULT r0 {{ at_a }} {{ a.base }};;
    INC {{ at_a }} 1;;
    SET {{ at_b }} {{ first_b }};;
    SET {{ column }} cr0;;
{{ name }}:
    LD.MULT.CYCLIC {{ at_b }} {{ b.base }} {{ zero }};;
    MULT.RC.VV {{ zero }} r0 0 {{ zero }} cr15.L {{ b.qf }};;
    AGG.SUM {{ column }} {{ ds(count) }};;
    INC {{ at_b }} 1;;
    {{ repeat(name, column, half(lanes)) }}
{% endmacro %}

    {{ start(one) }}
    SET {{ item }} cr0;;
    SET {{ at_a }} cr0;;
next_item:
    {{ clear(one) }}
    SET {{ first_b }} cr0;;
{% if has_whole %}
    SET {{ chunk }} cr0;;
next_chunk:
    {{ dots("whole_column", 128) }}
    ADD {{ first_b }} {{ first_b }} {{ half(stride) }};;
    {{ repeat("next_chunk", chunk, half(whole)) }}
{% endif %}
    {{ dots("rest_column", rest) }}
    {{ store(out, item, lanes, function) }}
    {{ repeat("next_item", item, half(items)) }}
    HALT;;
