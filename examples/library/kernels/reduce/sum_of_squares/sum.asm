# Stage 2: y = the sum of the rows of squares
{% import "rows.asm.j2" as row with context %}
    SET lr0 cr0; SET lr1 cr1;;
    LD.MULT r0 lr0 {{ cr.squares }};;
    {{ row.times("cr1") }}; ACC.ADD.FIRST;;
next:
    LD.MULT r0 lr1 {{ cr.squares }};;
    {{ row.times("cr1") }}; ACC.ADD; INC lr1 1;;
    BLT.S lr1 {{ cr.rows }} next;;
    {{ row.store(cr.y, "lr0") }}; HALT;;
