    SET lr1 cr0;;
row:
    LD.MULT.CYCLIC lr1 {{ cr.x }} lr0;;
    MULT.RC.VE lr0 {{ cr.gain }} 0 lr0 {{ cr.formats }}.L {{ cr.formats }}.H; ACC.ADD.FIRST;;
    ACTIVATE.QUANTIZE identity {{ cr.formats }}.L {{ cr.formats }}.H {{ cr.y }} lr1;;
    INC lr1 1;;
    BLT.S lr1 {{ cr.rows }} row;;
    HALT;;
