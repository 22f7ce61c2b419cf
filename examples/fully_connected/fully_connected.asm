# ipu: isa=2026.03
# A fully-connected layer: 10 samples of 128 inputs each give 64 outputs, in any mode.
#
#   cr0  inputs   a row of 128 elements for each sample
#   cr1  weights  a row for each input: its weight in each of the 64 outputs, then zeros
#   cr2  outputs  64 lanes of 32 bits for each sample

{% set samples, inputs, outputs = 10, 128, 64 %}
{% set zero = "lr0" %}
{% set sample = "lr1" %}
{% set last_sample = "lr2" %}
{% set result = "lr3" %}
{% set input = "lr4" %}
{% set last_but_one = "lr5" %}
{% set weights = "lr6" %}

# Loads, multiplies and stores see the LRs that their own bundle has stepped, so those offsets
# start one step early. A branch sees them unstepped.
    set {{ zero }} 0; set {{ result }} {{ -4 * outputs }};;
    set {{ sample }} 0; set {{ last_sample }} {{ inputs * (samples - 1) }};;
    set {{ last_but_one }} {{ inputs - 2 }};;

next_sample:
    set {{ input }} -1; set {{ weights }} -128;
    ldr_mult_reg r0 {{ sample }} cr0;
    reset_acc;;

next_input:
    incr {{ input }} 1; incr {{ weights }} 128;
    ldr_cyclic_mult_reg {{ weights }} cr1 {{ zero }};
    mult.ve r0 {{ zero }} {{ zero }} {{ zero }} {{ input }};
    acc;
    blt {{ input }} {{ last_but_one }} next_input;;

# All 128 lanes are stored, and the next sample covers the unused half.
    break;
    incr {{ result }} {{ 4 * outputs }}; incr {{ sample }} {{ inputs }};
    str_acc_reg {{ result }} cr2;
    blt {{ sample }} {{ last_sample }} next_sample;;

    bkpt;;
