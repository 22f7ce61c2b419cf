{# Y = W X in fp32, with 256 weights to an output row and the next input row prefetched. #}
{% set x_row   = "lr1" %} {# the input row in flight #}
{% set w_row   = "lr2" %}
{% set y_row   = "lr3" %}
{% set k       = "lr4" %} {# picks a weight from r0 and r1 #}
{% set k_last  = "lr5" %} {# preset by the host #}
{% set zero    = "lr0" %} {# never written #}
{% set W = "cr2" %}{% set Y = "cr3" %}{% set ROWS = "cr4" %}{% set SHAPE = "cr15" %}

        SET {{ w_row }} cr0; SET {{ y_row }} cr0;;

row:    LDR_MULT_REG r0 {{ w_row }} {{ W }};
        SET {{ x_row }} cr0; SET {{ k }} cr0;;
        INC {{ w_row }} 1; LDR_MULT_REG r1 {{ w_row }} {{ W }};
        DEC {{ x_row }} 1; DEC {{ k }} 1;;             # both start at -1; the loop steps first
        INC {{ x_row }} 1; LDR_CYCLIC_MULT_REG {{ x_row }} cr0 {{ zero }};;

        INC {{ x_row }} 1; LDR_CYCLIC_MULT_REG {{ x_row }} cr0 {{ zero }};
        INC {{ k }} 1; MULT.RC.VE {{ zero }} {{ k }} 0 {{ zero }} {{ SHAPE }};
        ACC.ADD.FIRST; BZ {{ k_last }} store;;
term:   INC {{ x_row }} 1; LDR_CYCLIC_MULT_REG {{ x_row }} cr0 {{ zero }};  # one past the end
        INC {{ k }} 1; MULT.RC.VE {{ zero }} {{ k }} 0 {{ zero }} {{ SHAPE }};
        ACC.ADD; BLT {{ k }} {{ k_last }} term;;

store:  ACTIVATE.QUANTIZE identity {{ SHAPE }}; STR_POST_AAQ_REG {{ y_row }} {{ Y }};;
        INC {{ y_row }} 1; INC {{ w_row }} 1; BLT {{ y_row }} {{ ROWS }} row;;
        BKPT;;
