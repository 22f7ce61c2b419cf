{# ipu:vertex
input    x:    float32[2, 8]
output   out0: float32[2, 4]
output   out1: float32[2, 4]
constant constant_scale: float32[2, 8]
temp     tmp:  float32[2, 8]
attribute scale_value: float = 1.0
#}

# out0 = scale_value * (constant_scale * x)[:, ::2], and out1 = -out0. A row is at most one line.
{% set zero, row, lane = "lr0", "lr1", "lr2" %}

    LDR_MULT_REG r0 {{ zero }} {{ scale_value.base }}; SET {{ lane }} {{ cr(scale_value.lane) }};;
row:
    LDR_MULT_REG r1 {{ row }} {{ constant_scale.base }};;
    LDR_CYCLIC_MULT_REG {{ row }} {{ x.base }} {{ zero }};;

    # A product can be multiplied again only after a store and a load.
    MULT.RC.VV {{ zero }} r1 0 {{ zero }} cr15; ACC.ADD.FIRST;
    ACTIVATE.QUANTIZE identity cr15; STR_POST_AAQ_REG {{ row }} {{ tmp.base }};;
    LDR_CYCLIC_MULT_REG {{ row }} {{ tmp.base }} {{ zero }};;

    MULT.RC.VE {{ zero }} {{ lane }} 0 {{ zero }} cr15; ACC.STRIDE 64 on off {{ zero }};
    ACTIVATE.QUANTIZE identity cr15; STR_POST_AAQ_REG {{ row }} {{ out0.base }};;
    LDR_CYCLIC_MULT_REG {{ row }} {{ out0.base }} {{ zero }};;

    MULT.RC.VE {{ zero }} {{ cr(-1) }} 0 {{ zero }} cr15; ACC.ADD.FIRST;
    ACTIVATE.QUANTIZE identity cr15; STR_POST_AAQ_REG {{ row }} {{ out1.base }};;
    INC {{ row }} 1; BLT {{ row }} {{ cr(x.lines - 1) }} row;;
    BKPT;;
