{# ipu:vertex
input  x:   float32[4, 256]
output out: float32[4, 256]
scratchpad lines: int = 8
#}

# out = x * x, at one cycle a line.
{% set zero, src, dst = "lr0", "lr1", "lr2" %}

    LDR_CYCLIC_MULT_REG {{ src }} {{ x.base }} {{ zero }}; DEC {{ dst }} {{ pitch }};;
line:
    INC {{ src }} {{ pitch }}; LDR_CYCLIC_MULT_REG {{ src }} {{ x.base }} {{ zero }};
    MULT.RC.VS {{ zero }} 0 {{ zero }} cr15; ACC.ADD.FIRST; ACTIVATE.QUANTIZE identity cr15;
    INC {{ dst }} {{ pitch }}; STR_POST_AAQ_REG {{ dst }} {{ out.base }};
    BLT {{ src }} {{ cr((lines - 1) * pitch) }} line;;
    BKPT;;
