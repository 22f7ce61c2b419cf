{# ipu:vertex
input  x:   float32[4, 256]
output out: float32[4, 256]
attribute function: str = "relu"
attribute factor: int = 1
scratchpad lines: int = 8
#}

# out = function(factor * x), at one cycle a line.
# The load is for the next cycle, and the branch sees `src` as it was before this one.
{% set zero, src, dst = "lr0", "lr1", "lr2" %}

    LDR_MULT_REG r0 {{ src }} {{ x.base }}; DEC {{ dst }} {{ pitch }};;
line:
    INC {{ src }} {{ pitch }}; LDR_MULT_REG r0 {{ src }} {{ x.base }};
    MULT.VE {{ zero }} {{ cr(factor) }} 0 {{ zero }} cr15; ACC.ADD.FIRST;
    ACTIVATE.QUANTIZE {{ function }} cr15;
    INC {{ dst }} {{ pitch }}; STR_POST_AAQ_REG {{ dst }} {{ out.base }};
    BLT {{ src }} {{ cr((lines - 1) * pitch) }} line;;
    BKPT;;
