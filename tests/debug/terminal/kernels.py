"""Programs to debug. The tests name their lines by number."""

COUNT = """\
# ipu: isa=2026.08
{% set i, total = "lr1", "lr2" %}
{% macro twice(reg, by) %}
    INC {{ reg }} {{ by }};;
    INC {{ reg }} {{ by }};;
{% endmacro %}
loop:
    INC {{ i }} 1;;
    {{ twice(total, 5) }}
    BLT {{ i }} cr2 loop;;
    BKPT;;
"""

COPY = """\
# ipu: isa=2026.08
{% set row = "lr1" %}
next_row:
    LDR_CYCLIC_MULT_REG {{ row }} cr0 lr0;;
    MULT.RC.VE lr0 cr1 0 lr0 cr15;
    ACC.ADD;;
    STR_ACC_REG {{ row }} cr3;;
    INC {{ row }} 1;;
    BLT {{ row }} cr2 next_row;;
    BKPT;;
"""
"""It should copy rows, but adds each to those before it."""

PROJECT = """\
[[case]]
name = "three"
program = "count.asm"
cr = { 2 = 3 }

[[case]]
name = "rows"
program = "copy.asm"
mode = "fp32"
cr = { 2 = 3, 3 = 16 }
load = [{ name = "x", file = "x.npy", address = 0 }]
expect = [{ name = "y", file = "x.npy", address = 0x2000 }]
"""

BREAKS = """\
    set lr1 7;;
top:
    incr lr2 1;;
    break; incr lr2 1;;
    incr lr2 1;;
    blt lr2 lr1 top;;
    bkpt;;
"""
"""Breaks three times, and halts after 14 cycles."""

ENDLESS = "# ipu: isa=2026.08\nagain:\n    INC lr1 1;;\n    BEQ lr0 lr0 again;;\n"
FAULTY = "# ipu: isa=2026.08\n    DEC lr1 1;;\n    STR_ACC_REG lr1 cr0;;\n    BKPT;;\n"
