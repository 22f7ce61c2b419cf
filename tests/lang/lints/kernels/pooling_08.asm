# 2x2 max pooling, entered in the middle of its pipelined loop, then a gather of eight lanes.
        SET lr1 cr0; SET lr2 cr0; SET lr3 cr0; LDR_MULT_REG r0 lr1 cr2;;
        INC lr1 1; LDR_MULT_REG r1 lr1 cr2; INC lr3 128; SET lr4 cr6;;
        MULT.VE lr0 cr1 0 lr0 cr15; B enter;;

next:   INC lr1 1; LDR_MULT_REG r1 lr1 cr2; MULT.VE lr0 cr1 0 lr0 cr15;
        STR_POST_AAQ_REG lr2 cr3;;
        INC lr2 1;;
enter:  ACC.MAX.FIRST;;
        INC lr1 1; LDR_MULT_REG r0 lr1 cr2; MULT.VE lr3 cr1 0 lr0 cr15; ACC.MAX;
        ACTIVATE.QUANTIZE identity cr15; BLT lr2 cr4 next;;
        STR_POST_AAQ_REG lr2 cr3; SET lr5 cr7; SET lr6 cr0; SET lr7 cr0;;

{% for quarter in range(4) %}
        MULT.VE lr0 cr1 0 lr0 cr15; ACC.STRIDE 16 on on lr6 {% if quarter %}; INC lr6 1{% endif %};;
{% endfor %}
        ACC.RESHAPE lrd4 lrd6 0; ADDBI lrd4 8; ADDBI lrd6 8;;
        ACC.RESHAPE lrd4 lrd6 4; STR_ACC_REG lr0 cr5; BKPT;;
