# y = x * factor
{% import "rows.asm.j2" as row with context %}
    SET lr0 cr0; SET lr1 cr0;;
next:
    LD.MULT r0 lr1 {{ cr.x }};;
    {{ row.times(cr.factor) }}; ACC.ADD.FIRST;;
    {{ row.store(cr.y, "lr1") }};;
    INC lr1 1;;
    BLT.S lr1 {{ cr.rows }} next;;
    HALT;;
