{#- examples/kernels/matmul.asm, one step to a bundle. -#}

{% set A, B, C, M, PITCH, LAST = "cr2", "cr3", "cr4", "cr5", "cr6", "cr7" %}
{% set zero, i, c_row, k = "lr0", "lr1", "lr2", "lr3" %}

{% macro product() -%}
    LDR_CYCLIC_MULT_REG {{ k }} {{ B }} {{ zero }};;
    MULT.RC.VE {{ zero }} {{ k }} 0 {{ zero }} cr15
{%- endmacro %}

    SET {{ zero }} cr0;;
    SET {{ i }} cr0;;
    SET {{ c_row }} cr0;;
row:
    LDR_MULT_REG r0 {{ i }} {{ A }};;
    SET {{ k }} cr0;;
    {{ product() }};;
    ACC.ADD.FIRST;;
term:
    INC {{ k }} 1;;
    {{ product() }};;
    ACC.ADD;;
    BLT {{ k }} {{ LAST }} term;;
    STR_ACC_REG {{ c_row }} {{ C }};;
    ADD {{ c_row }} {{ c_row }} {{ PITCH }};;
    INC {{ i }} 1;;
    BLT {{ i }} {{ M }} row;;
    BKPT;;
