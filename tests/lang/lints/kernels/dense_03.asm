# A dense layer. It counts on lr7 and lr15 starting at zero, and cr1 is an ordinary base.
        set lr0 0; set lr1 1152;;
        set lr6 126;;
sample: reset_acc; ldr_mult_reg r0 lr0 cr0; set lr4 -128; set lr5 -1;;
weight: incr lr4 128; incr lr5 1; ldr_cyclic_mult_reg lr4 cr1 lr15;
        mult.ve r0 lr15 lr15 lr15 lr5; acc; blt lr5 lr6 weight;;
        str_acc_reg lr7 cr2; break;;
        incr lr7 256; incr lr0 128; bne lr0 lr1 sample;;
        bkpt;;
