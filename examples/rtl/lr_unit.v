// The three `lr` slots of an IPU bundle (revision 2026.10), and the LRs that they write.
// The slots run side by side: each reads the LRs as they were when the cycle started.

module lr_unit #(
    // 1 plants a bug for the bench to find: a CR half is not sign-extended.
    parameter BUG = 0
) (
    input  wire         clk,
    input  wire         reset,
    input  wire [208:0] word,
    input  wire [511:0] crs,  // cr0 in the lowest 32 bits
    output reg  [511:0] lrs
);
    localparam SET = 0, ADD = 1, SUB = 2, INC_MODP2 = 3, INC = 4, DEC = 5, ADDB = 6, ADDBI = 7;

    // An `S` operand: an LR, a CR, the low half of a CR or its high half.
    function [31:0] source(input [5:0] code);
        reg [31:0] cr;
        reg [15:0] half;
        begin
            cr = crs[32*code[3:0]+:32];
            half = code[4] ? cr[31:16] : cr[15:0];
            if (code[5]) source = {{16{half[15] && !BUG}}, half};
            else source = code[4] ? cr : lrs[32*code[3:0]+:32];
        end
    endfunction

    // Add a signed byte to each byte of a pair of LRs, saturating at 0 and 255.
    function [63:0] add_bytes(input [63:0] pair, input signed [7:0] step);
        integer i, sum;
        for (i = 0; i < 8; i = i + 1) begin
            sum = $signed({1'b0, pair[8*i+:8]}) + step;
            add_bytes[8*i+:8] = sum < 0 ? 0 : sum > 255 ? 255 : sum;
        end
    endfunction

    integer slot;
    reg [3:0] opcode, dest, extra;
    reg [7:0] operand;
    reg [31:0] held, left, right;

    always @(posedge clk) begin
        if (reset) lrs <= 0;
        else
            for (slot = 0; slot < 3; slot = slot + 1) begin
                {opcode, operand, dest, extra} = word[164-20*slot+:20];
                held = lrs[32*dest+:32];
                left = lrs[32*extra+:32];
                right = source(operand[5:0]);
                case (opcode)
                    SET: lrs[32*dest+:32] <= right;
                    ADD: lrs[32*dest+:32] <= left + right;
                    SUB: lrs[32*dest+:32] <= left - right;
                    INC_MODP2: lrs[32*dest+:32] <= (held + right) & ((2 << extra) - 1);
                    INC: lrs[32*dest+:32] <= held + operand;
                    DEC: lrs[32*dest+:32] <= held - operand;
                    ADDB: lrs[64*dest+:64] <= add_bytes(lrs[64*dest+:64], right[7:0]);
                    ADDBI: lrs[64*dest+:64] <= add_bytes(lrs[64*dest+:64], operand);
                    default: ;  // NOP
                endcase
            end
    end
endmodule
