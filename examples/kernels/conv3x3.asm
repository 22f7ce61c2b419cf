{#- A 3x3 convolution with ReLU in int8, on two images side by side.

    An XMEM row holds one line of each image, in 64 lanes of which a mask marks the pixels. The
    ring keeps the lines in reach, and each tap reads it one lane left or right. Shifting the mask
    the other way turns off the lanes whose neighbour lies outside its image, which pads the sides
    with zeros. The input has a line of padding above and below. -#}

{% set IMAGE = "cr2" %}      {# first row of the input #}
{% set WEIGHTS = "cr3" %}    {# a row that starts with the nine weights #}
{% set MASK = "cr4" %}       {# a row that starts with the mask #}
{% set OUT = "cr5" %}        {# first row of the output; three spare rows must follow it #}
{% set LINES = "cr6" %}      {# lines of output #}
{% set LINE = "cr7" %}       {# 128 #}
{% set HALVES = "cr8" %}     {# a dstructure with two groups #}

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
    INC {{ in_row }} 1; INCR_MOD_POW2 {{ free }} {{ LINE }} 9;
    LDR_CYCLIC_MULT_REG {{ in_row }} {{ IMAGE }} {{ free }}
{%- endmacro %}

{% macro multiply(shift) -%}
    MULT.RC.VE {{ x }} {{ tap }} 0 {{ shift }} {{ HALVES }}
{%- endmacro %}

    SET {{ zero }} cr0; SET {{ in_row }} cr0; SET {{ free }} cr0;
    LDR_CYCLIC_MULT_REG {{ in_row }} {{ IMAGE }} {{ free }};;

    SET {{ up }} cr1; SUB {{ down }} {{ zero }} cr1; SUB {{ out_row }} {{ zero }} cr1;
    LDR_MULT_REG r0 {{ zero }} {{ WEIGHTS }};;

    SET {{ done }} cr0; SET {{ x }} {{ LINE }};
    LDR_MULT_MASK_REG {{ zero }} {{ MASK }};;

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
    ACTIVATE.QUANTIZE relu cr15;
    STR_POST_AAQ_REG {{ out_row }} {{ OUT }};;

    DEC {{ x }} 1;
    BLT {{ done }} {{ LINES }} line;;

    BKPT;;
