{#- 2x2 max-pooling of x[H, W, 128] into y[H / 2, W / 2, 128], in fp32. H and W are even.

    A pixel is one row, with a channel in each lane. Every cycle loads one pixel while the one before
    it passes through the multiplier, so an output takes four. -#}

{% set UPPER = "cr2" %}      {# first row of the input #}
{% set LOWER = "cr3" %}      {# UPPER + W #}
{% set Y = "cr4" %}          {# first row of the output #}
{% set WIDTH = "cr5" %}      {# W #}
{% set OUTPUTS = "cr6" %}    {# H * W / 4 #}

{% set zero = "lr0" %}
{% set at = "lr1" %}         {# the pixel being loaded, from UPPER or LOWER #}
{% set column = "lr2" %}
{% set out = "lr3" %}
{% set next = "lr4" %}

{% macro take(accumulate, then_load) -%}
    MULT.VE {{ zero }} cr1 0 {{ zero }} cr15; {{ accumulate }};
    LDR_MULT_REG r0 {{ at }} {{ then_load }}
{%- endmacro %}

    SET {{ zero }} cr0; SET {{ at }} cr0; SET {{ next }} cr0;;
    SET {{ column }} cr0; LDR_MULT_REG r0 {{ at }} {{ UPPER }};;

window:
    ADD {{ out }} {{ next }} cr0; INC {{ next }} 1; INC {{ column }} 2;
    {{ take("ACC.MAX.FIRST", LOWER) }};;

    INC {{ at }} 1; {{ take("ACC.MAX", UPPER) }};;

    {{ take("ACC.MAX", LOWER) }};;

    INC {{ at }} 1; {{ take("ACC.MAX", UPPER) }};
    ACTIVATE.QUANTIZE identity cr15;
    STR_POST_AAQ_REG {{ out }} {{ Y }};
    BLT {{ column }} {{ WIDTH }} window;;

    # The lower line is done too, so skip it.
    ADD {{ at }} {{ at }} {{ WIDTH }}; SET {{ column }} cr0;
    LDR_MULT_REG r0 {{ at }} {{ UPPER }};
    BLT {{ next }} {{ OUTPUTS }} window;;

    BKPT;;
