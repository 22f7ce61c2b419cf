# ipu: isa=2026.08
# Squares the 128 values of row cr2 into row cr3.
    LDR_CYCLIC_MULT_REG lr0 cr2 lr0;;

    MULT.RC.VS lr0 0 lr0 cr15; ACC.ADD.FIRST;
    ACTIVATE.QUANTIZE identity cr15; STR_POST_AAQ_REG lr0 cr3;
    BKPT;;
