{#- ipu:params
unroll: int = 4
fn: str = "relu" in (identity, relu)
-#}
{%- set ds, qf = "cr15.L", "cr14.L" %}
{%- macro term(accumulate) -%}
    INC lr1 1; LD.MULT.CYCLIC lr1 cr2 lr0; INC lr2 1;
    MULT.RC.VE lr0 lr2 0 lr0 {{ ds }} {{ qf }}; {{ accumulate }}
{%- endmacro %}

    SET lr0 cr0; SET lr3 cr0; LD.LUT 0 cr7 lr0;;
1:  SET lr1 lr0; SUB lr2 lr0 cr1; LD.MULT r0 lr3 cr3;;
    LD.MULT.CYCLIC lr1 cr2 lr0;;
    {{ term("ACC.ADD.FIRST") }}; BLE.S cr5.L cr1 3f;;
2:
{%- for _ in range(unroll) %}
    {{ term("ACC.ADD") }} {% if loop.last %}; BLT.S lr2 cr5.L 2b{% endif %};;
{%- endfor %}
3:  ACTIVATE.QUANTIZE {{ fn }} {{ ds }} {{ qf }} cr4 lr3;;
    INC lr3 1; BLT.S lr3 cr5.H 1b;;
    HALT;;
