{#- C = A @ B, where A has M rows of 128 elements and B is 128 x 128.

    One binary serves every mode. A row of C is the sum of B's rows, each scaled by one element of
    A's row: that row stays in r0 while B streams through the ring, one row a cycle. -#}

{% set A = "cr2" %}        {# first row of A #}
{% set B = "cr3" %}        {# first row of B #}
{% set C = "cr4" %}        {# first row of C #}
{% set M = "cr5" %}        {# rows in A #}
{% set PITCH = "cr6" %}    {# XMEM rows in 512 bytes: 4 in the narrow modes, 1 in the wide #}
{% set LAST = "cr7" %}     {# 127 #}

{% set zero = "lr0" %}
{% set a_row = "lr1" %}
{% set b_row = "lr2" %}    {# the row being loaded, one ahead of k #}
{% set c_row = "lr3" %}
{% set k = "lr4" %}

    SET {{ zero }} cr0; SET {{ a_row }} cr0; SET {{ c_row }} cr0;;

row:
    LDR_MULT_REG r0 {{ a_row }} {{ A }};;

    SET {{ b_row }} cr0; INC {{ a_row }} 1;
    LDR_CYCLIC_MULT_REG {{ b_row }} {{ B }} {{ zero }};;

    # A multiply sees the ring from before its bundle, so each load here feeds the next one.
    SET {{ k }} cr0; INC {{ b_row }} 1;
    LDR_CYCLIC_MULT_REG {{ b_row }} {{ B }} {{ zero }};
    MULT.RC.VE {{ zero }} {{ k }} 0 {{ zero }} cr15;
    ACC.ADD.FIRST;;

term:
    INC {{ k }} 1; INC {{ b_row }} 1;
    LDR_CYCLIC_MULT_REG {{ b_row }} {{ B }} {{ zero }};
    MULT.RC.VE {{ zero }} {{ k }} 0 {{ zero }} cr15;
    ACC.ADD;
    BLT {{ b_row }} {{ LAST }} term;;  # sees the old b_row, which is the new k

    STR_ACC_REG {{ c_row }} {{ C }};;

    ADD {{ c_row }} {{ c_row }} {{ PITCH }};
    BLT {{ a_row }} {{ M }} row;;

    BKPT;;
