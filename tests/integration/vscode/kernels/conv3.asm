{# A 3-tap convolution down each of 128 columns, then ReLU. #}
{% set row = "lr0" %}   {# the input row to load #}
{% set tap = "lr1" %}   {# which weight multiplies it #}
{% set out = "lr2" %}   {# the output row #}
{% set X, W, Y, ROWS = "cr2", "cr3", "cr4", "cr5" %}

{% macro multiply(accumulate) %}
    ADD {{ row }} {{ out }} {{ tap }};
    LDR_CYCLIC_MULT_REG {{ row }} {{ X }} lr15;;
    MULT.RC.VE lr15 {{ tap }} 0 lr15 cr15; {{ accumulate }};;
    INC {{ tap }} 1;;
{% endmacro %}

    SET {{ out }} cr0; SET lr15 cr0;
    LDR_MULT_REG r0 lr15 {{ W }};;
next_row:
    SET {{ tap }} cr0;;
    {{ multiply("ACC.ADD.FIRST") }}
    {{ multiply("ACC.ADD") }}
    {{ multiply("ACC.ADD") }}
    ACTIVATE.QUANTIZE relu cr15;
    STR_POST_AAQ_REG {{ out }} {{ Y }};;
    INC {{ out }} 1;;
    BLT {{ out }} {{ ROWS }} next_row;;
    BKPT;;
