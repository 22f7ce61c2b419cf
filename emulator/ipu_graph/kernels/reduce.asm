{# ipu:vertex
input  x:   float32[4, 300]
output out: float32[4]
attribute aggregate: str = "SUM"    # or MAX
scratchpad rows: int = 4
scratchpad columns: int = 300
#}
{% from "passes.jinja" import dst, fold, row, src, zero with context %}

# out[r] = the sum or the maximum of row r of x, at one cycle a line.
{% set stop = "lr6" %}    {# the last row whose result goes into this line of out #}

    LDR_CYCLIC_MULT_REG {{ src }} {{ x.base }} {{ zero }}; INC {{ stop }} 127; DEC {{ dst }} 1;
    BGE {{ cr(rows - 1) }} cr15 row;;
last_line:
    SET {{ stop }} {{ cr(rows - 1) }};;
    {{ fold("row", x, aggregate, row) }}
    INC {{ row }} 1; BLT {{ row }} {{ stop }} row;;

    ACTIVATE.QUANTIZE identity cr15; INC {{ dst }} 1; STR_POST_AAQ_REG {{ dst }} {{ out.base }};
    INC {{ stop }} 128; BLT {{ stop }} {{ cr(rows - 129) }} row;;
    BLT {{ row }} {{ cr(rows) }} last_line;;
    BKPT;;
