# y = a + b
{% import "rows.asm.j2" as row with context %}
    SET lr0 cr0; SET lr1 cr0;;
next:
    LD.MULT r0 lr1 {{ cr.a }};;
    {{ row.times("cr1") }}; ACC.ADD.FIRST; LD.MULT r0 lr1 {{ cr.b }};;
    {{ row.times("cr1") }}; ACC.ADD;;
    {{ row.store(cr.y, "lr1") }};;
    INC lr1 1;;
    BLT.S lr1 {{ cr.rows }} next;;
    HALT;;
