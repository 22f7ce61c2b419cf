{#- A 3x3 convolution with ReLU in NX8, on two images side by side.

    The method is that of conv3x3.asm. A tap to the left or right reads a window that straddles two
    rows of the ring, and each of its lanes takes the scale of its own row. -#}
# ipu: isa=2026.10

{% set IMAGE = "cr2" %}      {# first row of the input #}
{% set WEIGHTS = "cr3" %}    {# a row that starts with the nine weights #}
{% set MASK = "cr4" %}       {# a row that starts with the mask #}
{% set OUT = "cr5" %}        {# first row of the output #}
{% set LINES = "cr6" %}      {# lines of output #}
{% set LINE = "cr7" %}       {# 128 #}
{% set HALVES = "cr8.L" %}   {# a DS with two groups #}
{% set FORMAT = "cr8.H" %}   {# the QF of the image, the weights and the output #}

{% set zero = "lr0" %}
{% set in_row = "lr1" %}
{% set out_row = "lr2" %}
{% set free = "lr3" %}       {# the quarter of the ring that was loaded last #}
{% set x = "lr4" %}          {# where the tap reads the ring #}
{% set tap = "lr5" %}
{% set up = "lr6" %}         {# 1 #}
{% set down = "lr7" %}       {# -1 #}
{% set done = "lr8" %}

{% macro load_line() -%}
    INC {{ in_row }} 1; INC.MODP2 {{ free }} {{ LINE }} 9;
    LD.MULT.CYCLIC {{ in_row }} {{ IMAGE }} {{ free }}
{%- endmacro %}

{% macro multiply(shift) -%}
    MULT.RC.VE {{ x }} {{ tap }} 0 {{ shift }} {{ HALVES }} {{ FORMAT }}
{%- endmacro %}

    SET {{ zero }} cr0; SET {{ in_row }} cr0; SET {{ free }} cr0;
    LD.MULT.CYCLIC {{ in_row }} {{ IMAGE }} {{ free }};;

    SET {{ up }} cr1; SUB {{ down }} {{ zero }} cr1; SUB {{ out_row }} {{ zero }} cr1;
    LD.MULT r0 {{ zero }} {{ WEIGHTS }};;

    SET {{ done }} cr0; SET {{ x }} {{ LINE }};
    LD.MASK {{ zero }} {{ MASK }};;

    {{ load_line() }};;

line:
    INC {{ done }} 1;
    {{ load_line() }};;

    # From the last tap of one line to the first of the next.
    DEC {{ x }} 129; SET {{ tap }} cr0; INC {{ out_row }} 1;
    {{ multiply(up) }};
    ACC.ADD.FIRST;;
{% for step, shift in [(1, zero), (1, down), (126, up), (1, zero), (1, down), (126, up), (1, zero)] %}
    INC {{ x }} {{ step }}; INC {{ tap }} 1;
    {{ multiply(shift) }};
    ACC.ADD;;
{% endfor %}
    INC {{ x }} 1; INC {{ tap }} 1;
    {{ multiply(down) }};
    ACC.ADD;
    ACTIVATE.QUANTIZE relu cr15.L {{ FORMAT }} {{ OUT }} {{ out_row }};;

    DEC {{ x }} 1;
    BLT.S {{ done }} {{ LINES }} line;;

    HALT;;
