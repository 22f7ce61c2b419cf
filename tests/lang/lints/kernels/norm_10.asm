# RMS norm in fp32, with the last chunk of a row masked.
    SET lr1 cr0; SET lr2 cr0; LD.MASK lr0 cr6;;
1:  LD.MULT.CYCLIC lr1 cr2 lr0;;
    MULT.RC.VS lr0 1 lr0 cr15.L cr0.L; AGG.SUM.FIRST lr0 cr15.L;
    ACTIVATE.EXACT rsqrt cr14.L cr5 lr0;;
    LD.MULT r1 lr0 cr5; SET lr3 cr7.H;;
    MULT.RC.VE lr0 lr3 0 lr0 cr15.L cr0.L;;
    ACC.ADD.FIRST; ACTIVATE.EXACT identity cr15.L cr3 lr1;;
    INC lr1 1; BGE.S lr1 cr4 1f;;
    B 1b;;
1:  HALT;;
