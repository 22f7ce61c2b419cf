{#- A 3x3 int8 convolution: rows rotate through the ring, and masks hide the image's edges. -#}
{%- set quarter, window, weight, row, out, channel = "lr1", "lr2", "lr3", "lr4", "lr5", "lr6" -%}
{%- set shifts = ["lr7", "lr0", "lr8"] -%}

{%- macro load_row() -%}
    INCR_MOD_POW2 {{ quarter }} cr12 9; INC {{ row }} 1;
    LDR_CYCLIC_MULT_REG {{ row }} cr2 {{ quarter }}
{%- endmacro %}

{%- macro taps(first) %}
{%- for tap in range(9) %}
    INC {{ weight }} 1; ADD {{ window }} {{ window }} {{ "cr13" if tap % 3 == 0 else "cr1" }};
    MULT.RC.VE {{ window }} {{ weight }} {{ tap // 3 }} {{ shifts[tap % 3] }} cr15;
    ACC.ADD{{ ".FIRST" if first and loop.first }} ;;   # tap {{ tap }}; the mask is {{ tap // 3 }}
{%- endfor %}
{%- endmacro %}

    SET lr0 cr0; SET lr8 cr1; SET {{ out }} cr0; LDR_MULT_MASK_REG lr0 cr3 ;;
    SUB lr7 lr0 cr1; SET {{ row }} cr0; SET {{ quarter }} cr0; LDR_MULT_REG r0 lr0 cr4 ;;
{% for part in ["top", "body", "bottom"] %}
{{ part }}_row:
    SET {{ channel }} cr1; SUB {{ weight }} lr0 cr1 ;;
    {% for _ in range(3) %}{{ load_row() }} ;;
    {% endfor %}
    {{ taps(true) }}
    bge {{ channel }} cr6 {{ part }}_store ;;
{{ part }}_channel:
    {% for _ in range(3) %}{{ load_row() }} ;;
    {% endfor %}
    {{ taps(false) }}
    inc {{ channel }} 1; blt {{ channel }} cr7 {{ part }}_channel ;;
{{ part }}_store:
    ACTIVATE.QUANTIZE relu cr15; STR_POST_AAQ_REG {{ out }} cr5 ;;
    INC {{ out }} 1 {% if part == "body" %}; BLT {{ out }} cr8 body_row {% endif %};;
{% endfor %}
end: BKPT ;;
