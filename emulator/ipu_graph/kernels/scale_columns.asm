{# ipu:vertex
input  x:   float32[4, 300]
input  y:   float32[300]
output out: float32[4, 300]
scratchpad rows: int = 4
#}

# Each row of out = that row of x * y, at one cycle a line. A line of y stays in R0 while the lines
# of x above one another go by.
{% set zero, src, dst, column = "lr0", "lr1", "lr2", "lr3" %}
{% set width = cr(y.lines) %}

column:
    LDR_MULT_REG r0 {{ column }} {{ y.base }};
    ADD {{ src }} {{ column }} cr0; SUB {{ dst }} {{ column }} {{ width }};;
    LDR_CYCLIC_MULT_REG {{ src }} {{ x.base }} {{ zero }}; INC {{ column }} 1;;
line:
    ADD {{ src }} {{ src }} {{ width }}; LDR_CYCLIC_MULT_REG {{ src }} {{ x.base }} {{ zero }};
    MULT.RC.VV {{ zero }} r0 0 {{ zero }} cr15; ACC.ADD.FIRST; ACTIVATE.QUANTIZE identity cr15;
    ADD {{ dst }} {{ dst }} {{ width }}; STR_POST_AAQ_REG {{ dst }} {{ out.base }};
    BLT {{ src }} {{ cr((rows - 1) * y.lines) }} line;;
    BLT {{ column }} {{ width }} column;;
    BKPT;;
