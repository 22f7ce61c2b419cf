{% set count, at, zero = "lr1", "lr2", "lr3" %}
# Adds each row's sum to its elements, masks the edge, and stores the top bytes.
        set {{ count }} 8; set {{ at }} 0;;
        set {{ zero }} 0; set lr4 1; ldr_mult_mask_reg {{ at }} cr4;;
row:    ldr_cyclic_mult_reg {{ at }} cr2 {{ zero }};
        mult.ve.cr {{ zero }} lr4 {{ zero }} cr5; acc.first; agg sum value cr0 aaq1;;
        ldr_mult_reg mem_bypass {{ at }} cr6; mult.ee mem_bypass {{ zero }} {{ zero }} {{ zero }};;
        acc.add_aaq.first aaq1; aaq; incr {{ count }} -1;;
        xmem.store_aaq_result {{ at }} cr3;;
        incr {{ at }} 128; bnz {{ count }} {{ zero }} row;;
        bkpt;;
