# Softmax over rows, in fp32. A subroutine stores a row; cr9 and cr10 hold its return addresses.
        SET lr1 cr0; SET lr2 cr0; LDR_MULT_REG r0 lr0 cr2;;
        MULT.EE lr0 cr0 0 lr0 cr15; AGG.MAX.FIRST lr0 cr0;;   # the identity of the maximum

largest:
        LDR_CYCLIC_MULT_REG lr1 cr3 lr0; BGE lr1 cr4 shift;;
        MULT.RC.VV lr0 r0 0 lr0 cr15;;                        # the product waits a bundle
        AGG.MAX lr0 cr14; INC lr1 1; B largest;;

shift:  ACTIVATE.QUANTIZE identity cr15; SET lr15 cr9; B store;;
        LDR_MULT_REG r1 lr2 cr5; SET lr1 cr0; SET lr3 cr11;;
        LDR_CYCLIC_MULT_REG lr1 cr3 lr0;;
exp:    MULT.RC.VV lr0 r0 0 lr0 cr15; ACC.ADD.FIRST;;
        MULT.EE lr3 cr1 0 lr0 cr15; ACC.SUB; ACTIVATE.QUANTIZE exp2 cr14;
        STR_POST_AAQ_REG lr1 cr6;;
        INC lr1 1; LDR_CYCLIC_MULT_REG lr1 cr3 lr0; BLT lr1 cr7 exp; BREAK.IFEQ lr1 3;;
        ACTIVATE.QUANTIZE reciprocal cr15; SET lr15 cr10; B store;;
        BKPT;;

store:  INC lr2 1; STR_POST_AAQ_REG lr2 cr5; BR lr15;;
