{#- The softmax of each row of 128 values, in fp32.

    A result can reach the multiplier again only through memory, so every stage ends with a store
    to a scratch row, and the next starts with a load. -#}

{% set X = "cr2" %}          {# first row of the input #}
{% set Y = "cr3" %}          {# first row of the output #}
{% set ROWS = "cr4" %}
{% set LOG2_E = "cr5" %}     {# a row that starts with log2(e) #}
{% set SCRATCH = "cr6" %}
{% set IN_R1 = "cr7" %}      {# 128 #}

{% set zero = "lr0" %}
{% set row = "lr1" %}
{% set next = "lr2" %}
{% set log2_e = "lr3" %}     {# its index among r0 and r1 #}

{% macro ring_times(factor) -%}
    MULT.RC.VE {{ zero }} {{ factor }} 0 {{ zero }} cr15
{%- endmacro %}

{% macro keep(function) -%}
    ACTIVATE.QUANTIZE {{ function }} cr15;
    STR_POST_AAQ_REG {{ zero }} {{ SCRATCH }}
{%- endmacro %}

    SET {{ zero }} cr0; SET {{ next }} cr0; SET {{ log2_e }} {{ IN_R1 }};
    LDR_MULT_REG r1 {{ zero }} {{ LOG2_E }};;

    # AGG writes one lane, and the activation after it reads them all.
    MULT.EE {{ log2_e }} cr0 0 {{ zero }} cr15;
    ACC.ADD.FIRST;;

each_row:
    ADD {{ row }} {{ next }} cr0; INC {{ next }} 1;
    LDR_CYCLIC_MULT_REG {{ row }} {{ X }} {{ zero }};;

    # The greatest value, into r0.
    {{ ring_times("cr1") }};
    AGG.MAX.FIRST {{ zero }} cr15;
    {{ keep("identity") }};;

    LDR_MULT_REG r0 {{ zero }} {{ SCRATCH }};
    ACC.ADD.FIRST;;

    # x - max
    MULT.EE {{ zero }} cr1 0 {{ zero }} cr15;
    ACC.SUB;
    {{ keep("identity") }};;

    LDR_CYCLIC_MULT_REG {{ zero }} {{ SCRATCH }} {{ zero }};;

    # e = exp(x - max)
    {{ ring_times(log2_e) }};
    ACC.ADD.FIRST;
    {{ keep("exp2") }};;

    LDR_CYCLIC_MULT_REG {{ zero }} {{ SCRATCH }} {{ zero }};;

    # 1 / sum(e), into r0.
    {{ ring_times("cr1") }};
    AGG.SUM.FIRST {{ zero }} cr15;
    {{ keep("reciprocal") }};;

    LDR_MULT_REG r0 {{ zero }} {{ SCRATCH }};;

    {{ ring_times(zero) }};
    ACC.ADD.FIRST;
    ACTIVATE.QUANTIZE identity cr15;
    STR_POST_AAQ_REG {{ row }} {{ Y }};
    BLT {{ next }} {{ ROWS }} each_row;;

    BKPT;;
