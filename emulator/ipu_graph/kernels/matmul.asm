{# ipu:vertex
input  a:   float32[8, 400]
input  b:   float32[400, 256]
output out: float32[8, 256]
scratchpad rows: int = 8
#}

# out = a @ b. A line of a stays in R0 while the lines of b that it scales stream through R_CYCLIC.
# Every cycle loads, so a line of out costs K cycles and one more for each line in a row of a.
{% set zero, at_a, at_b, dst, k, column, chunk = "lr0", "lr1", "lr2", "lr3", "lr4", "lr5", "lr6" %}
{% set K = a.shape[-1] %}
{% set chunks = (K + 127) // 128 %}
{% set stride = cr(b.lines // K * pitch) %}    {# from one row of b, or of out, to the next #}

{# Add a[k] times the line of b, and fetch the line at `at_b`. #}
{% macro accumulate(first=false) %}
    LDR_CYCLIC_MULT_REG {{ at_b }} {{ b.base }} {{ zero }};
    INC {{ k }} 1; MULT.RC.VE {{ zero }} {{ k }} 0 {{ zero }} cr15; ACC.ADD{{ ".FIRST" if first }};
{% endmacro %}

{# The `size` products of one line of a. The caller moves `at_b` in the last bundle, and ends it. #}
{% macro products(label, size, first=false) %}
{{ label }}:
    INC {{ at_a }} {{ pitch }}; LDR_MULT_REG r0 {{ at_a }} {{ a.base }}; SET {{ k }} {{ cr(-1) }};;
    {% if size > 1 %}
        {{ accumulate(first) }} ADD {{ at_b }} {{ at_b }} {{ stride }};;
    {% endif %}
    {% if size > 2 %}
    {{ label }}_loop:
        {{ accumulate() }} ADD {{ at_b }} {{ at_b }} {{ stride }};
        BLT {{ k }} {{ cr(size - 3) }} {{ label }}_loop;;
    {% endif %}
    {{ accumulate(first and size == 1) }}
{% endmacro %}

column:
    SET {{ at_a }} {{ cr(-pitch) }}; SUB {{ dst }} {{ column }} {{ stride }};
    ADD {{ at_b }} {{ column }} cr0; LDR_CYCLIC_MULT_REG {{ at_b }} {{ b.base }} {{ zero }};;
{% if chunks > 1 %}
    {{ products("row", 128, first=true) }}
    ADD {{ at_b }} {{ at_b }} {{ stride }}; SET {{ chunk }} cr1;;
{% endif %}
{% if chunks > 2 %}
    {{ products("middle", 128) }}
    ADD {{ at_b }} {{ at_b }} {{ stride }}; INC {{ chunk }} 1;
    BLT {{ chunk }} {{ cr(chunks - 2) }} middle;;
{% endif %}
    {{ products("last" if chunks > 1 else "row", K - 128 * (chunks - 1), first=chunks == 1) }}
    ADD {{ at_b }} {{ column }} cr0; ADD {{ dst }} {{ dst }} {{ stride }};
{% if dtype == "int8" %}
    STR_ACC_REG {{ dst }} {{ out.base }};    # the only way to store all 32 bits of the sums
{% else %}
    ACTIVATE.QUANTIZE identity cr15; STR_POST_AAQ_REG {{ dst }} {{ out.base }};
{% endif %}
    BLT {{ at_a }} {{ cr((rows * chunks - 1) * pitch) }} row;;
{% if b.lines > K %}
    INC {{ column }} {{ pitch }}; BLT {{ column }} {{ cr((b.lines // K - 1) * pitch) }} column;;
{% endif %}
    BKPT;;
