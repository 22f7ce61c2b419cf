{#- LayerNorm of up to 128 rows of 128 values, in fp32: y = (x - mean) / sqrt(var + eps) * g + b.

    It is written plainly, one step to a bundle. Its case sets `optimize`, which packs the bundles
    and pipelines the loops. A sum over row i goes to lane i, so one row holds all the means. -#}
# ipu: isa=2026.10

{% set X = "cr2" %}          {# first row of the input #}
{% set Y = "cr3" %}          {# first row of the output #}
{% set ROWS = "cr4" %}
{% set GAMMA = "cr5" %}      {# the row of g #}
{% set BETA = "cr6" %}       {# the row of b #}
{% set SCRATCH = "cr7" %}
{% set ONE_128TH = "cr8" %}  {# as a binary32 #}
{% set EPSILON = "cr9" %}    {# a row of them #}
{% set ALL = "cr15.L" %}     {# the DS of all 128 lanes #}
{% set FORMAT = "cr15.H" %}  {# fp32 ignores it #}

{% set zero = "lr0" %}
{% set row = "lr1" %}

{% macro ring_times(factor) -%}
    MULT.RC.VE {{ zero }} {{ factor }} 0 {{ zero }} {{ ALL }} {{ FORMAT }}
{%- endmacro %}

{% macro store(function, base, offset) -%}
    ACTIVATE.QUANTIZE {{ function }} {{ ALL }} {{ FORMAT }} {{ base }} {{ offset }}
{%- endmacro %}

{% macro repeat(label) -%}
    INC {{ row }} 1;;
    BLT.S {{ row }} {{ ROWS }} {{ label }};;
    SET {{ row }} cr0
{%- endmacro %}

    SET {{ zero }} cr0;;
    SET {{ row }} cr0;;

    # AGG writes one lane, and a store reads them all.
    LD.MULT.CYCLIC {{ zero }} {{ EPSILON }} {{ zero }};;
    {{ ring_times("cr0") }};;
    ACC.ADD.FIRST;;

mean:
    LD.MULT.CYCLIC {{ row }} {{ X }} {{ zero }};;
    {{ ring_times(ONE_128TH) }};;
    AGG.SUM.FIRST {{ row }} {{ ALL }};;
    {{ repeat("mean") }};;

    {{ store("identity", SCRATCH, zero) }};;
    LD.MULT r0 {{ zero }} {{ SCRATCH }};;

centre:
    LD.MULT.CYCLIC {{ row }} {{ X }} {{ zero }};;
    {{ ring_times("cr1") }};;
    ACC.ADD.FIRST;;
    MULT.EE {{ row }} cr1 0 {{ zero }} {{ ALL }} {{ FORMAT }};;
    ACC.SUB;;
    {{ store("identity", Y, row) }};;
    {{ repeat("centre") }};;

    # Lanes beyond ROWS must not be negative under the root.
    {{ ring_times("cr0") }};;
    ACC.ADD.FIRST;;

variance:
    LD.MULT.CYCLIC {{ row }} {{ Y }} {{ zero }};;
    MULT.RC.VS {{ zero }} 0 {{ zero }} {{ ALL }} {{ FORMAT }};;
    AGG.SUM.FIRST {{ row }} {{ ALL }};;
    {{ repeat("variance") }};;

    # 1 / sqrt(var + eps), into r0.
    {{ store("identity", SCRATCH, zero) }};;
    LD.MULT.CYCLIC {{ zero }} {{ SCRATCH }} {{ zero }};;
    {{ ring_times(ONE_128TH) }};;
    ACC.ADD.FIRST;;
    LD.MULT.CYCLIC {{ zero }} {{ EPSILON }} {{ zero }};;
    {{ ring_times("cr1") }};;
    ACC.ADD;;
    {{ store("rsqrt", SCRATCH, zero) }};;
    LD.MULT r0 {{ zero }} {{ SCRATCH }};;

normalise:
    LD.MULT.CYCLIC {{ row }} {{ Y }} {{ zero }};;
    {{ ring_times(row) }};;
    ACC.ADD.FIRST;;
    {{ store("identity", Y, row) }};;
    {{ repeat("normalise") }};;

    LD.MULT r0 {{ zero }} {{ BETA }};;
    LD.MULT r1 {{ zero }} {{ GAMMA }};;

affine:
    LD.MULT.CYCLIC {{ row }} {{ Y }} {{ zero }};;
    MULT.RC.VV {{ zero }} r1 0 {{ zero }} {{ ALL }} {{ FORMAT }};;
    ACC.ADD.FIRST;;
    MULT.VE {{ zero }} cr1 0 {{ zero }} {{ ALL }} {{ FORMAT }};;
    ACC.ADD;;
    {{ store("identity", Y, row) }};;
    {{ repeat("affine") }};;

    HALT;;
