{#- examples/kernels/maxpool.asm, one step to a bundle. -#}

{% set UPPER, LOWER, Y, WIDTH, OUTPUTS = "cr2", "cr3", "cr4", "cr5", "cr6" %}
{% set zero, at, column, out = "lr0", "lr1", "lr2", "lr3" %}

{% macro take(line, accumulate) -%}
    LDR_MULT_REG r0 {{ at }} {{ line }};;
    MULT.VE {{ zero }} cr1 0 {{ zero }} cr15;;
    {{ accumulate }}
{%- endmacro %}

    SET {{ zero }} cr0;;
    SET {{ at }} cr0;;
    SET {{ out }} cr0;;
line:
    SET {{ column }} cr0;;
window:
    {{ take(UPPER, "ACC.MAX.FIRST") }};;
    {{ take(LOWER, "ACC.MAX") }};;
    INC {{ at }} 1;;
    {{ take(UPPER, "ACC.MAX") }};;
    {{ take(LOWER, "ACC.MAX") }};;
    INC {{ at }} 1;;
    ACTIVATE.QUANTIZE identity cr15;;
    STR_POST_AAQ_REG {{ out }} {{ Y }};;
    INC {{ out }} 1;;
    INC {{ column }} 2;;
    BLT {{ column }} {{ WIDTH }} window;;
    ADD {{ at }} {{ at }} {{ WIDTH }};;
    BLT {{ out }} {{ OUTPUTS }} line;;
    BKPT;;
