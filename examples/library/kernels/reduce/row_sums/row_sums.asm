# y[i] = the sum of x[i, :]. Each row of XMEM holds a column of x.
{% import "rows.asm.j2" as row with context %}
    SET lr0 cr0; SET lr1 cr1;;
    LD.MULT r0 lr0 {{ cr.x }};;
    {{ row.times("cr1") }}; ACC.ADD.FIRST;;
next:
    LD.MULT r0 lr1 {{ cr.x }};;
    {{ row.times("cr1") }}; ACC.ADD; INC lr1 1;;
    BLT.S lr1 {{ cr.columns }} next;;
    {{ row.store(cr.y, "lr0") }}; HALT;;
