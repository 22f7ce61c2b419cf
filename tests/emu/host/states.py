"""States with a program, made the way that the reference's users make them."""

from ipu_as.lark_tree import assemble
from ipu_emu.emulator import load_program
from ipu_emu.execute import decode_instruction_word
from ipu_emu.ipu_state import IpuState

HALTS = {"2026.03": "acc_nop; bkpt;;", "2026.08": "BKPT;;", "2026.10": "HALT;;"}


def loaded(source, state=None):
    state = state or IpuState()
    load_program(state, [decode_instruction_word(word) for word in assemble(source)])
    return state


def state_of(isa, state=None):
    return loaded(HALTS[isa], state)
