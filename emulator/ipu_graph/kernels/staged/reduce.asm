{# ipu:vertex
input  one:  float32[128]
input  x:    float32[8, 3, 128]
input  mask: float32[8, 3, 128]
output out:  float32[8, 128]
attribute aggregate: str = "SUM"
attribute squares: bool = false
attribute masked: bool = false
attribute unrolled: int = 3
attribute function: str = "identity"
scratchpad factor: int = 0
scratchpad whole: int = 2
scratchpad rest: int = 44
scratchpad items: int = 8
#}
# ipu: isa=2026.10
{% from "steps.jinja" import zero, start, clear, scale, store, repeat with context %}

# The first lane of out = function(the sum or maximum of factor * x, or of x * x), for each item.
#
# An item has `whole` full rows, and then one of `rest` elements. If those are few, `unrolled` is
# their number, so that the loop over the items is the innermost and is pipelined. Else it is 0.
{% set item, at_x, chunk = "lr1", "lr2", "lr3" %}
{% set shape = ds(128, "-inf") if aggregate == "MAX" and masked else "cr15.L" %}

{% macro add_row(count, first=false) %}
    {% if masked %}
        LD.MASK {{ at_x }} {{ mask.base }};;
    {% endif %}
    {% if squares %}
        LD.MULT.CYCLIC {{ at_x }} {{ x.base }} {{ zero }};;
        MULT.RC.VS {{ zero }} 0 {{ zero }} {{ shape }} {{ x.qf }};;
    {% else %}
        {{ scale(x, at_x, cr(factor), shape) }}
    {% endif %}
    AGG.{{ aggregate }}{{ ".FIRST" if first else "" }} {{ zero }} {{ ds(count) }};;
    INC {{ at_x }} 1;;
{% endmacro %}

    {{ start(one) }}
    {{ clear(one) }}
    SET {{ item }} cr0;;
    SET {{ at_x }} cr0;;
next_item:
{% for index in range(unrolled) %}
    {{ add_row(rest if loop.last else 128, loop.first) }}
{% else %}
    {{ add_row(128, true) }}
    SET {{ chunk }} cr1;;
next_chunk:
    {{ add_row(128) }}
    {{ repeat("next_chunk", chunk, half(whole)) }}
    {{ add_row(rest) }}
{% endfor %}
    {{ store(out, item, 1, function) }}
    {{ repeat("next_item", item, half(items)) }}
    HALT;;
