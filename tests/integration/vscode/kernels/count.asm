    SET lr0 cr0;;
again:
    INC lr0 5;;
    INC lr1 1;;
    BLT lr1 cr1 again;;
    BKPT;;
