{# ipu:vertex
input  one: float32[128]
input  x:   float32[2, 100, 128]
output out: float32[2, 32, 128]
scratchpad first_lane: int = 0
scratchpad end_lane: int = 32
scratchpad stride: int = 100
scratchpad lanes: int = 100
scratchpad items: int = 2
#}
# ipu: isa=2026.10
{% from "steps.jinja" import zero, start, clear, store, repeat with context %}

# Transposes a block, one element in each cycle.
#
# An item has `stride` rows of x, of which the first `lanes` count. Each of their lanes from
# `first_lane` up to `end_lane` becomes a row of out.
{% set item, first_x, at_x, source, target, at_out = "lr1", "lr2", "lr3", "lr4", "lr5", "lr6" %}

    {{ start(one) }}
    {{ clear(one) }}
    SET {{ item }} cr0;;
    SET {{ first_x }} cr0;;
    SET {{ at_out }} cr0;;
next_item:
    SET {{ source }} {{ half(first_lane) }};;
next_row:
    SET {{ at_x }} {{ first_x }};;
    SET {{ target }} cr0;;
next_element:
    LD.MULT r0 {{ at_x }} {{ x.base }};;
    MULT.EE {{ source }} cr1 0 {{ zero }} cr15.L {{ x.qf }};;
    AGG.SUM.FIRST {{ target }} {{ ds(1) }};;
    INC {{ at_x }} 1;;
    {{ repeat("next_element", target, half(lanes)) }}
    {{ store(out, at_out, lanes) }}
    INC {{ at_out }} 1;;
    {{ repeat("next_row", source, half(end_lane)) }}
    ADD {{ first_x }} {{ first_x }} {{ half(stride) }};;
    {{ repeat("next_item", item, half(items)) }}
    HALT;;
