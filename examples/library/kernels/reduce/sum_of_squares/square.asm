# Stage 1: squares = x * x
{% import "rows.asm.j2" as row with context %}
    SET lr0 cr0; SET lr1 cr0;;
next:
    LD.MULT.CYCLIC lr1 {{ cr.x }} lr0;;
    MULT.RC.VS lr0 0 lr0 {{ cr.form }}.L {{ cr.form }}.H; ACC.ADD.FIRST;;
    {{ row.store(cr.squares, "lr1") }};;
    INC lr1 1;;
    BLT.S lr1 {{ cr.rows }} next;;
    HALT;;
