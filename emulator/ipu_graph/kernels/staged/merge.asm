{# ipu:vertex
input  masks: float32[128]
input  x:     float32[8, 2, 128]
output out:   float32[8, 128]
attribute pieces: int = 2
scratchpad s0: int = 0
scratchpad s1: int = 0
scratchpad s2: int = 0
scratchpad s3: int = 0
scratchpad s4: int = 0
scratchpad s5: int = 0
scratchpad s6: int = 0
scratchpad s7: int = 0
scratchpad lanes: int = 128
scratchpad items: int = 8
#}
# ipu: isa=2026.10
{% from "steps.jinja" import zero, start, store, repeat with context %}

# Each row of out is put together from `pieces` rows of x, each shifted along the lanes and masked.
#
# A row is loaded into the first quarter of the ring, and a window from `s0`, `s1`... shifts it.
{% set item, at_x = "lr1", "lr2" %}
{% set shifts = [s0, s1, s2, s3, s4, s5, s6, s7][:pieces] %}

    {{ start() }}
    LD.MASK {{ zero }} {{ masks.base }};;
{% for shift in shifts %}
    SET lr{{ 3 + loop.index0 }} {{ half(shift) }};;
{% endfor %}
    SET {{ item }} cr0;;
    SET {{ at_x }} cr0;;
next_item:
{% for piece in range(pieces) %}
    LD.MULT.CYCLIC {{ at_x }} {{ x.base }} {{ zero }};;
    MULT.RC.VE lr{{ 3 + piece }} cr1 {{ piece }} {{ zero }} cr15.L {{ x.qf }};;
    ACC.ADD{{ ".FIRST" if loop.first else "" }};;
    INC {{ at_x }} 1;;
{% endfor %}
    {{ store(out, item, lanes) }}
    {{ repeat("next_item", item, half(items)) }}
    HALT;;
