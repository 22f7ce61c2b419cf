# y = x in the even lanes, and 0 in the others
{% import "rows.asm.j2" as row with context %}
    SET lr0 cr0; SET lr1 cr0;;
    LD.MASK lr0 {{ cr.mask }};;
next:
    LD.MULT r0 lr1 {{ cr.x }};;
    {{ row.times("cr1") }}; ACC.ADD.FIRST;;
    {{ row.store(cr.y, "lr1") }};;
    INC lr1 1;;
    BLT.S lr1 {{ cr.rows }} next;;
    HALT;;
