{# ipu:vertex
input  one:  float32[128]
input  x:    float32[2, 100, 128]
input  mask: float32[2, 100, 128]
output out:  float32[2, 128]
scratchpad stride: int = 100
scratchpad lanes: int = 100
scratchpad items: int = 2
#}
# ipu: isa=2026.10
{% from "steps.jinja" import zero, start, clear, scale, store, repeat with context %}

# Moves any element to any lane, in two cycles.
#
# Each lane of out has a row of x, and a mask that lets one element of that row through. An item
# has `stride` of each, of which the first `lanes` count.
{% set item, first_x, at_x, target = "lr1", "lr2", "lr3", "lr4" %}

    {{ start(one) }}
    {{ clear(one) }}
    SET {{ item }} cr0;;
    SET {{ first_x }} cr0;;
next_item:
    SET {{ at_x }} {{ first_x }};;
    SET {{ target }} cr0;;
next_element:
    LD.MASK {{ at_x }} {{ mask.base }};;
    {{ scale(x, at_x) }}
    AGG.SUM.FIRST {{ target }} cr15.L;;
    INC {{ at_x }} 1;;
    {{ repeat("next_element", target, half(lanes)) }}
    {{ store(out, item, lanes) }}
    ADD {{ first_x }} {{ first_x }} {{ half(stride) }};;
    {{ repeat("next_item", item, half(items)) }}
    HALT;;
