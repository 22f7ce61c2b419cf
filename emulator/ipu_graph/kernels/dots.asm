{# ipu:vertex
input  a:   float32[8, 400]
input  b:   float32[200, 400]
output out: float32[8, 200]
scratchpad rows: int = 8
scratchpad columns: int = 200
#}

# out = a @ transpose(b). A line of a stays in R0 while the matching lines of a group of 128 rows
# of b stream through R_CYCLIC, and the products of each are summed into a lane of their own.
{% set zero, at_a, at_b, dst, lane, last_lane = "lr0", "lr1", "lr2", "lr3", "lr4", "lr5" %}
{% set group, column, chunk = "lr6", "lr7", "lr8" %}    {# the first rows in b, in out, and in a row #}
{% set K = a.shape[-1] %}
{% set chunks = (K + 127) // 128 %}
{% set stride = cr((out.shape[-1] + 127) // 128 * pitch) %}
{% set last_column = cr((columns - 1) // 128 * pitch) %}

{# The sums for one line of a, which then gives way to the next. The caller ends the last bundle. #}
{% macro sums(label, size, first=false) %}
{{ label }}:
    ADD {{ at_b }} {{ at_b }} {{ cr(chunks * pitch) }};
    LDR_CYCLIC_MULT_REG {{ at_b }} {{ b.base }} {{ zero }};
    MULT.RC.VV {{ zero }} r0 0 {{ zero }} cr15;
    AGG.SUM{{ ".FIRST" if first }} {{ lane }} {{ "cr15" if size == 128 else cr(size) }};
    INC {{ lane }} 1; BLT {{ lane }} {{ last_lane }} {{ label }};;
    INC {{ at_a }} {{ pitch }}; LDR_MULT_REG r0 {{ at_a }} {{ a.base }};
{% endmacro %}

{# Go back to the group's first row. The caller ends the bundle. #}
{% macro rewind() %}
    ADD {{ at_b }} {{ group }} {{ chunk }}; LDR_CYCLIC_MULT_REG {{ at_b }} {{ b.base }} {{ zero }};
    SET {{ lane }} cr0;
{% endmacro %}

group:
    SET {{ at_a }} cr0; LDR_MULT_REG r0 {{ at_a }} {{ a.base }};
    SET {{ last_lane }} {{ cr((columns - 1) % 128) }}; BGE {{ column }} {{ last_column }} start;;
    SET {{ last_lane }} {{ cr(127) }};;
start:
    {{ rewind() }} SUB {{ dst }} {{ column }} {{ stride }};;
{% if chunks > 1 %}
    {{ sums("row", 128, first=true) }} INC {{ chunk }} {{ pitch }};;
    {{ rewind() }} NOP;;
{% endif %}
{% if chunks > 2 %}
    {{ sums("middle", 128) }} INC {{ chunk }} {{ pitch }};;
    {{ rewind() }} BLT {{ chunk }} {{ cr((chunks - 1) * pitch) }} middle;;
{% endif %}
    {{ sums("last" if chunks > 1 else "row", K - 128 * (chunks - 1), first=chunks == 1) }}
    SET {{ chunk }} cr0; ADD {{ dst }} {{ dst }} {{ stride }};
{% if dtype == "int8" %}
    STR_ACC_REG {{ dst }} {{ out.base }};    # the only way to store all 32 bits of the sums
{% else %}
    ACTIVATE.QUANTIZE identity cr15; STR_POST_AAQ_REG {{ dst }} {{ out.base }};
{% endif %}
    NOP;;
    {{ rewind() }} BLT {{ at_a }} {{ cr(rows * chunks * pitch) }} row;;

    ADD {{ group }} {{ group }} {{ cr(128 * chunks * pitch) }};
    INC {{ column }} {{ pitch }}; BLT {{ column }} {{ last_column }} group;;
    BKPT;;
