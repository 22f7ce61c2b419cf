{#- examples/kernels/conv3x3.asm, one step to a bundle. Each line of a window is loaded anew. -#}

{% set IMAGE, WEIGHTS, MASK, OUT, LINES, LINE, HALVES = "cr2", "cr3", "cr4", "cr5", "cr6", "cr7", "cr8" %}
{% set zero, in_row, out_row, tap, up, down = "lr0", "lr1", "lr2", "lr3", "lr4", "lr5" %}
{% set left, middle, right = "lr6", "lr7", "lr8" %}

    SET {{ zero }} cr0;;
    SET {{ up }} cr1;;
    SUB {{ down }} {{ zero }} cr1;;
    SET {{ middle }} {{ LINE }};;
    SUB {{ left }} {{ middle }} cr1;;
    ADD {{ right }} {{ middle }} cr1;;
    SET {{ out_row }} cr0;;
    LDR_MULT_REG r0 {{ zero }} {{ WEIGHTS }};;
    LDR_MULT_MASK_REG {{ zero }} {{ MASK }};;
line:
    SET {{ tap }} cr0;;
    ADD {{ in_row }} {{ out_row }} cr0;;
{% for y in range(3) %}
    LDR_CYCLIC_MULT_REG {{ in_row }} {{ IMAGE }} {{ middle }};;
    INC {{ in_row }} 1;;
    {% for x, shift in [(left, up), (middle, zero), (right, down)] %}
    MULT.RC.VE {{ x }} {{ tap }} 0 {{ shift }} {{ HALVES }};;
    ACC.ADD{{ ".FIRST" if y == 0 and loop.first }};;
    INC {{ tap }} 1;;
    {% endfor %}
{% endfor %}
    ACTIVATE.QUANTIZE relu cr15;;
    STR_POST_AAQ_REG {{ out_row }} {{ OUT }};;
    INC {{ out_row }} 1;;
    BLT {{ out_row }} {{ LINES }} line;;
    BKPT;;
