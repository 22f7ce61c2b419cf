{#- C = A @ B in NX8, where A has M rows of 128 elements and B is 128 x 128.

    Each row carries its own scale, which a load brings along and the multiplier applies. The
    method is that of matmul.asm. -#}
# ipu: isa=2026.10

{% set A = "cr2" %}          {# first row of A #}
{% set B = "cr3" %}          {# first row of B #}
{% set C = "cr4" %}          {# first row of C #}
{% set M = "cr5" %}          {# rows in A #}
{% set FORMAT = "cr6.L" %}   {# the QF of all three #}
{% set LAST = "cr6.H" %}     {# 127 #}
{% set ALL = "cr15.L" %}     {# the DS of all 128 lanes #}

{% set zero = "lr0" %}
{% set i = "lr1" %}          {# the row of A and of C #}
{% set b_row = "lr2" %}      {# the row being loaded, one ahead of k #}
{% set k = "lr4" %}

    SET {{ zero }} cr0; SET {{ i }} cr0;;

row:
    LD.MULT r0 {{ i }} {{ A }};;

    SET {{ b_row }} cr0;
    LD.MULT.CYCLIC {{ b_row }} {{ B }} {{ zero }};;

    SET {{ k }} cr0; INC {{ b_row }} 1;
    LD.MULT.CYCLIC {{ b_row }} {{ B }} {{ zero }};
    MULT.RC.VE {{ zero }} {{ k }} 0 {{ zero }} {{ ALL }} {{ FORMAT }};
    ACC.ADD.FIRST;;

term:
    INC {{ k }} 1; INC {{ b_row }} 1;
    LD.MULT.CYCLIC {{ b_row }} {{ B }} {{ zero }};
    MULT.RC.VE {{ zero }} {{ k }} 0 {{ zero }} {{ ALL }} {{ FORMAT }};
    ACC.ADD;
    BLT.S {{ b_row }} {{ LAST }} term;;  # sees the old b_row, which is the new k

    ACTIVATE.QUANTIZE identity {{ ALL }} {{ FORMAT }} {{ C }} {{ i }};;

    INC {{ i }} 1;;

    BLT.S {{ i }} {{ M }} row;;

    HALT;;
