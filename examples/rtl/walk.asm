# ipu: isa=2026.10
# Every `lr` instruction: walk lr0 up by cr2.L, then back down by cr2.H, which is negative.

    SET lr0 cr0; SET lr1 cr0; SET lr2 cr0;;
    SET lr4 cr4; SET lr5 cr0;;
up:
    ADD lr0 lr0 cr2.L; INC lr1 1; INC.MODP2 lr2 cr2.L 3;;
    ADDBI lrd4 50; SUB lr3 lr0 lr1; BLT.S lr1 cr3 up;;
down:
    ADD lr0 lr0 cr2.H; DEC lr1 1; ADDB lrd4 cr2.H;;
    BNZ lr1 down;;
    HALT;;
