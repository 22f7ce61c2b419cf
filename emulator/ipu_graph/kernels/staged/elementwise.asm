{# ipu:vertex
input  x:         float32[8, 128]
input  y:         float32[8, 128]
input  z:         float32[8, 128]
input  u:         float32[8, 128]
input  v:         float32[8, 128]
input  w:         float32[8, 128]
input  mask:      float32[8, 128]
input  one:       float32[128]
output out:       float32[8, 128]
output remainder: float32[8, 128]
attribute terms: str = "ADD x y, SUB z[0] a, ADD one b"
attribute function: str = "identity"
attribute pad: str = "none"
attribute has_remainder: bool = false
scratchpad a: int = 0
scratchpad b: int = 0
scratchpad c: int = 0
scratchpad lanes: int = 128
scratchpad items: int = 8
#}
# ipu: isa=2026.10
{% from "steps.jinja" import zero, second_input, start, store, store_remainder, repeat with context %}

# out = function(a sum or a maximum of products), row by row.
#
# A term is an accumulation, two factors and, if `pad` is set, the number of its mask. A factor is
# a row (x), the first lane of a row (x[0]), a constant (a, b, c, 1), or the row of ones (one).
{% set row = "lr1" %}
{% set rows = {"x": x, "y": y, "z": z, "u": u, "v": v, "w": w} %}
{% set constants = {"a": a, "b": b, "c": c, "1": 1} %}
{% set everywhere = 2 %}{# The number of the mask that has every lane. #}
{% set held = namespace(ring=none, r0=none) %}

{% macro into_ring(name) %}
    {% if held.ring != name %}
        LD.MULT.CYCLIC {{ row }} {{ rows[name].base }} {{ zero }};;
    {% endif %}
    {% set held.ring = name %}
{% endmacro %}

{% macro into_r0(name) %}
    {% if held.r0 != name %}
        LD.MULT r0 {{ row }} {{ rows[name].base }};;
    {% endif %}
    {% set held.r0 = name %}
{% endmacro %}

{% macro multiply(left, right, which=0) %}
    {% set masking = which ~ " " ~ zero ~ " " ~ ("cr15.L" if pad == "none" else ds(128, pad)) %}
    {% if left == "one" %}
        MULT.EE {{ second_input }} {{ cr(constants[right]) }} {{ masking }} {{ one.qf }};;
    {% elif left not in rows %}
        {{ into_r0(left[0]) }}
        MULT.EE {{ zero }} {{ cr(constants[right]) }} {{ masking }} {{ rows[left[0]].qf }};;
    {% else %}
        {{ into_ring(left) }}
        {% if right in constants %}
            MULT.RC.VE {{ zero }} {{ cr(constants[right]) }} {{ masking }} {{ rows[left].qf }};;
        {% elif right == left %}
            MULT.RC.VS {{ zero }} {{ masking }} {{ rows[left].qf }};;
        {% elif right in rows %}
            {{ into_r0(right) }}
            MULT.RC.VV {{ zero }} r0 {{ masking }} {{ rows[left].qf }};;
        {% else %}
            {{ into_r0(right[0]) }}
            MULT.RC.VE {{ zero }} {{ zero }} {{ masking }} {{ rows[left].qf }};;
        {% endif %}
    {% endif %}
{% endmacro %}

    {{ start(one if "one" in terms else none) }}
    SET {{ row }} cr0;;
next_row:
{% if pad != "none" %}
    LD.MASK {{ row }} {{ mask.base }};;
{% endif %}
{% for term in terms.split(",") %}
    {% set words = term.split() %}
    {{ multiply(words[1], words[2], words[3] if words | length > 3 else 0) }}
    ACC.{{ words[0] }}{{ ".FIRST" if loop.first else "" }};;
{% endfor %}
    {{ store(out, row, lanes, function) }}
{% if has_remainder %}
    {{ store_remainder(out, remainder, row, lanes, 0 if pad == "none" else everywhere) }}
{% endif %}
    {{ repeat("next_row", row, half(items)) }}
    HALT;;
