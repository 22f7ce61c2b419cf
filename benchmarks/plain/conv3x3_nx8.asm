{#- examples/kernels/conv3x3_nx8.asm, one step to a bundle. Each line of a window is loaded anew. -#}
# ipu: isa=2026.10

{% set IMAGE, WEIGHTS, MASK, OUT, LINES, LINE = "cr2", "cr3", "cr4", "cr5", "cr6", "cr7" %}
{% set HALVES, FORMAT = "cr8.L", "cr8.H" %}
{% set zero, in_row, out_row, tap, up, down = "lr0", "lr1", "lr2", "lr3", "lr4", "lr5" %}
{% set left, middle, right = "lr6", "lr7", "lr8" %}

    SET {{ zero }} cr0;;
    SET {{ up }} cr1;;
    SUB {{ down }} {{ zero }} cr1;;
    SET {{ middle }} {{ LINE }};;
    SUB {{ left }} {{ middle }} cr1;;
    ADD {{ right }} {{ middle }} cr1;;
    SET {{ out_row }} cr0;;
    LD.MULT r0 {{ zero }} {{ WEIGHTS }};;
    LD.MASK {{ zero }} {{ MASK }};;
line:
    SET {{ tap }} cr0;;
    SET {{ in_row }} {{ out_row }};;
{% for y in range(3) %}
    LD.MULT.CYCLIC {{ in_row }} {{ IMAGE }} {{ middle }};;
    INC {{ in_row }} 1;;
    {% for x, shift in [(left, up), (middle, zero), (right, down)] %}
    MULT.RC.VE {{ x }} {{ tap }} 0 {{ shift }} {{ HALVES }} {{ FORMAT }};;
    ACC.ADD{{ ".FIRST" if y == 0 and loop.first }};;
    INC {{ tap }} 1;;
    {% endfor %}
{% endfor %}
    ACTIVATE.QUANTIZE relu cr15.L {{ FORMAT }} {{ OUT }} {{ out_row }};;
    INC {{ out_row }} 1;;
    BLT.S {{ out_row }} {{ LINES }} line;;
    HALT;;
