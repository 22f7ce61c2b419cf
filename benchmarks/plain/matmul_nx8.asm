{#- examples/kernels/matmul_nx8.asm, one step to a bundle. -#}
# ipu: isa=2026.10

{% set A, B, C, M, FORMAT, LAST, ALL = "cr2", "cr3", "cr4", "cr5", "cr6.L", "cr6.H", "cr15.L" %}
{% set zero, i, k = "lr0", "lr1", "lr2" %}

{% macro product() -%}
    LD.MULT.CYCLIC {{ k }} {{ B }} {{ zero }};;
    MULT.RC.VE {{ zero }} {{ k }} 0 {{ zero }} {{ ALL }} {{ FORMAT }}
{%- endmacro %}

    SET {{ zero }} cr0;;
    SET {{ i }} cr0;;
row:
    LD.MULT r0 {{ i }} {{ A }};;
    SET {{ k }} cr0;;
    {{ product() }};;
    ACC.ADD.FIRST;;
term:
    INC {{ k }} 1;;
    {{ product() }};;
    ACC.ADD;;
    BLT.S {{ k }} {{ LAST }} term;;
    ACTIVATE.QUANTIZE identity {{ ALL }} {{ FORMAT }} {{ C }} {{ i }};;
    INC {{ i }} 1;;
    BLT.S {{ i }} {{ M }} row;;
    HALT;;
