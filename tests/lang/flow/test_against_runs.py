"""What the analyses claim about random programs, held against running them."""

import random

import pytest

import ipu_emu
import ipu_lang
from ipu_lang.analysis import analyse
from ipu_lang.diagnostics import edited
from ipu_lang.flow import Flow
from ipu_lang.isa import REVISIONS
from ipu_lang.isa.operands import spelling
from ipu_lang.source import Source
from ipu_lang.transform.merge_bundles import merge_fix

# Few registers, so that neighbours often depend on each other; legal values, so that runs end.
CRS = {2: 2, 3: 5, 4: 0x0128_7F10, 14: 0x0148}
OPERANDS = {
    "ds": ["cr15", "cr15.L"],
    "qf": ["cr14.L"],
    "index": ["lr15"],
    "cr_idx": ["cr1"],
    "reshape_mask": ["0", "5"],
    "activation_fn": ["identity", "relu"],
    "source": ["lrd2"],
    "imm": ["1", "2"],
    "label": ["+1", "+2", "+3", "end"],
}
USUAL = ["lr1", "lr2", "lr3", "lrd2", "cr1", "cr2", "cr3", "on", "16", "1"]


def statement(rng, revision):
    def choices(operand):
        names = [spelling(meaning) for meaning in operand.type.names.values()]
        wanted = OPERANDS.get(operand.name, USUAL)
        return [word for word in wanted if word in names or not names] or names

    instruction = rng.choice(revision.instructions)
    words = [rng.choice(choices(operand)) for operand in instruction.operands]
    numeric = (not o.type.names and o.name not in OPERANDS for o in instruction.operands)
    words = ["1" if is_number else word for word, is_number in zip(words, numeric, strict=True)]
    return instruction, " ".join([instruction.mnemonic, *words])


def program(rng, revision):
    """Loads of every input first, so that the vector registers hold something."""
    lines, halt = [], next(m for m in ("HALT", "bkpt") if revision.lookup(m))
    while len(lines) < 16:
        picks = [statement(rng, revision) for _ in range(rng.choice([1, 1, 2]))]
        if len(lines) < 4 and not all(i.counter == "xmem_reads" for i, _ in picks):
            continue
        stays = all(i.slot != "cond" or len(i.operands) > 1 for i, _ in picks)
        line = "; ".join(text for _, text in picks) + ";;\n"
        if stays and not analyse(Source(f"{line}end: {halt}"), isa=revision.name).diagnostics:
            lines.append(line)
    return "".join([*lines, f"end: {halt};;\n" + f"{halt};;\n" * 2])


def run(text, revision, mode):
    data = bytes(random.Random(0).choices(range(1, 64), k=16384))
    assembled = ipu_lang.assemble(text, revision.name)
    lr = {1: 1, 2: 3, 3: 2}
    return ipu_emu.run(assembled, mode, CRS, lr, {0: data}, engine="interpreter")


def final_state(result, revision):
    registers = (r.name for r in revision.registers if not r.memory)
    memory = bytes(result.state.xmem.read_address(0, 1 << 16))
    return [result.state.register(name) for name in registers], memory


@pytest.mark.parametrize("revision", REVISIONS.values(), ids=list(REVISIONS))
@pytest.mark.slow
def test_a_merge_keeps_the_final_state(revision):
    rng, merges = random.Random(revision.name), 0
    while merges < 120:
        text, mode = program(rng, revision), rng.choice(list(revision.modes))
        before = run(text, revision, mode)
        if before.fault:
            continue
        analysis = analyse(Source(text), isa=revision.name)
        for address in range(len(analysis.listing.bundles)):
            if fix := merge_fix(analysis.listing, address):
                after = run(edited(analysis.source, fix.edits), revision, mode)
                assert after.fault is None and after.cycles <= before.cycles
                assert final_state(after, revision) == final_state(before, revision), (
                    text,
                    address,
                )
                merges += 1


@pytest.mark.parametrize("revision", REVISIONS.values(), ids=list(REVISIONS))
def test_constants_are_what_a_run_leaves(revision):
    rng, compared = random.Random(revision.name), 0
    start = "set lr1 1; set lr2 0;;" if revision.lookup("incr") else "SET lr1 cr1; SET lr2 cr0;;"
    while compared < 25:
        text = start + program(rng, revision).replace("+2", "+1").replace("+3", "+1")
        result, flow = run(text, revision, None), Flow.of(analyse(Source(text)).listing)
        known = flow.constants[len(flow.steps) - 3].lr
        for index, value in enumerate(known):
            if value is not None and not result.fault:
                assert result.state.regfile.get_lr(index) == value, text
                compared += 1
