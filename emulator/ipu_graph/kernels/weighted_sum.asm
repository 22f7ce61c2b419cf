{# ipu:vertex
input  a:   float32[400]
input  b:   float32[400, 256]
output out: float32[256]
scratchpad rows: int = 400
#}

# out = a[:rows] @ b[:rows]. As in matmul.asm, a line of a stays in R0 while the lines of b that it
# scales stream through R_CYCLIC. With no rows, out is zeros.
{% set zero, at_a, at_b, k, last_k, left, column = "lr0", "lr1", "lr2", "lr3", "lr4", "lr5", "lr6" %}
{% set width = b.lines // b.shape[0] %}

column:
    SET {{ k }} {{ cr(128) }}; MULT.EE {{ k }} cr0 0 {{ zero }} cr15; ACC.ADD.FIRST;    # R1 is never loaded
    SET {{ left }} {{ cr(rows - 1) }}; SET {{ at_a }} cr0;;
    ADD {{ at_b }} {{ column }} cr0; LDR_CYCLIC_MULT_REG {{ at_b }} {{ b.base }} {{ zero }};
    SET {{ last_k }} {{ cr(126) }}; BLT {{ left }} cr0 store;;
line:
    LDR_MULT_REG r0 {{ at_a }} {{ a.base }}; SET {{ k }} {{ cr(-1) }};
    BGE {{ left }} {{ cr(128) }} row;;
    SUB {{ last_k }} {{ left }} cr1;;
row:
    ADD {{ at_b }} {{ at_b }} {{ cr(width * pitch) }};
    LDR_CYCLIC_MULT_REG {{ at_b }} {{ b.base }} {{ zero }};
    INC {{ k }} 1; MULT.RC.VE {{ zero }} {{ k }} 0 {{ zero }} cr15; ACC.ADD;
    BLT {{ k }} {{ last_k }} row;;
    INC {{ at_a }} {{ pitch }}; SUB {{ left }} {{ left }} {{ cr(128) }};
    BGE {{ left }} {{ cr(128) }} line;;
store:
{% if dtype == "int8" %}
    STR_ACC_REG {{ column }} {{ out.base }};;    # the only way to store all 32 bits of the sums
{% else %}
    ACTIVATE.QUANTIZE identity cr15; STR_POST_AAQ_REG {{ column }} {{ out.base }};;
{% endif %}
{% if width > 1 %}
    INC {{ column }} {{ pitch }}; BLT {{ column }} {{ cr((width - 1) * pitch) }} column;;
{% endif %}
    BKPT;;
