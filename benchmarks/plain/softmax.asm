{#- examples/kernels/softmax.asm, one step to a bundle. -#}

{% set X, Y, ROWS, LOG2_E, SCRATCH, IN_R1 = "cr2", "cr3", "cr4", "cr5", "cr6", "cr7" %}
{% set zero, row, log2_e = "lr0", "lr1", "lr2" %}

{% macro ring_times(factor) -%}
    MULT.RC.VE {{ zero }} {{ factor }} 0 {{ zero }} cr15
{%- endmacro %}

{% macro keep(function) -%}
    ACTIVATE.QUANTIZE {{ function }} cr15;;
    STR_POST_AAQ_REG {{ zero }} {{ SCRATCH }}
{%- endmacro %}

    SET {{ zero }} cr0;;
    SET {{ row }} cr0;;
    SET {{ log2_e }} {{ IN_R1 }};;
    LDR_MULT_REG r1 {{ zero }} {{ LOG2_E }};;
    MULT.EE {{ log2_e }} cr0 0 {{ zero }} cr15;;
    ACC.ADD.FIRST;;
each_row:
    LDR_CYCLIC_MULT_REG {{ row }} {{ X }} {{ zero }};;
    {{ ring_times("cr1") }};;
    AGG.MAX.FIRST {{ zero }} cr15;;
    {{ keep("identity") }};;
    LDR_MULT_REG r0 {{ zero }} {{ SCRATCH }};;
    ACC.ADD.FIRST;;
    MULT.EE {{ zero }} cr1 0 {{ zero }} cr15;;
    ACC.SUB;;
    {{ keep("identity") }};;
    LDR_CYCLIC_MULT_REG {{ zero }} {{ SCRATCH }} {{ zero }};;
    {{ ring_times(log2_e) }};;
    ACC.ADD.FIRST;;
    {{ keep("exp2") }};;
    LDR_CYCLIC_MULT_REG {{ zero }} {{ SCRATCH }} {{ zero }};;
    {{ ring_times("cr1") }};;
    AGG.SUM.FIRST {{ zero }} cr15;;
    {{ keep("reciprocal") }};;
    LDR_MULT_REG r0 {{ zero }} {{ SCRATCH }};;
    {{ ring_times(zero) }};;
    ACC.ADD.FIRST;;
    ACTIVATE.QUANTIZE identity cr15;;
    STR_POST_AAQ_REG {{ row }} {{ Y }};;
    INC {{ row }} 1;;
    BLT {{ row }} {{ ROWS }} each_row;;
    BKPT;;
