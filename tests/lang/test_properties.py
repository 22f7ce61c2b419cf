import random
from collections import Counter

import pytest

import ipu_lang
from ipu_lang import BinaryError, Program
from ipu_lang.diagnostics import edited
from ipu_lang.isa import REVISIONS
from ipu_lang.source import Source
from tests.lang.programs import SOURCES, TEMPLATES, random_program

each_revision = pytest.mark.parametrize("isa", REVISIONS)
SPLINTERS = [
    *";:,#+-.{}%'\"\\/*\n\r\t\0\xa0\ufeff\ud800\U0001f600",
    *(";;", "{{", "}}", "{%", "%}", "{#", "#}", "{%-", "-%}", "{{ x }}", "{% raw %}", "/*", "//"),
    *("{% endfor %}", "{% else %}", "x:", "1:", " 1b", " +9999", " NOP ", "9" * 5000),
]


def mutated(rng, text):
    for _ in range(rng.randint(1, 3)):
        at = rng.randint(0, len(text))
        copy = text[rng.randint(0, len(text)) :][:20]
        text = (
            text[:at]
            + rng.choice([rng.choice(SPLINTERS), copy, ""])
            + text[at:][rng.randrange(4) :]
        )
    return text


def assert_sound(text):
    source = Source.of(text)
    for diagnostic in ipu_lang.check(text):
        assert 0 <= diagnostic.span.start <= diagnostic.span.end <= len(source.text), text
        assert diagnostic.message.isprintable(), text
        if diagnostic.fix:
            assert edited(source, diagnostic.fix.edits) != source.text, text


@each_revision
def test_disassembly_assembles_to_the_same_program(isa):
    rng = random.Random(isa)
    for _ in range(25):
        program = ipu_lang.assemble(random_program(rng, isa, rng.randint(1, 20)), isa)
        text = ipu_lang.disassemble(program)
        assert ipu_lang.assemble(text) == program
        assert Program.from_binary(program.binary) == Program.from_mem(program.mem) == program


def test_check_never_raises_on_a_prefix():
    text = (
        "{#- ipu:params\nn: int = 2\n-#}\n{% macro m(r) -%}\n1: INC {{ r }} 1; B 1b;; // c\n"
        "{%- endmacro %}\n{% for i in range(n) %}{{ m('lr' ~ i) }}\n{% endfor %}end: HALT;;"
    )
    for end in range(len(text) + 1):
        assert_sound(text[:end])


@pytest.mark.slow
def test_check_never_raises_on_a_mutation():
    rng = random.Random(0)
    for _ in range(300):
        _, text = rng.choice(rng.choice([SOURCES, TEMPLATES]))
        assert_sound(mutated(rng, text[:600]))


@each_revision
def test_slots_account_for_every_bit(isa):
    revision = REVISIONS[isa]
    bits = Counter(b for s in revision.slots for b in range(s.bits.low, s.bits.high + 1))
    assert bits == Counter(range(revision.word_bits))
    assert revision.word_bits <= 8 * revision.word_bytes


@each_revision
def test_fields_lie_inside_their_slot_and_never_overlap(isa):
    revision = REVISIONS[isa]
    for slot in revision.slots:
        instructions = [i for i in revision.instructions if i.slot == slot.kind]
        opcodes = [i.opcode for i in instructions if not i.stands_for]
        assert len(set(opcodes)) == len(opcodes) and max(opcodes) < 1 << slot.opcode.width
        for instruction in instructions:
            used = slot.opcode.mask
            for operand in instruction.operands:
                mask, kind = operand.field.mask >> slot.shift, operand.type
                assert not mask & used and mask | slot.bits.mask == slot.bits.mask
                assert max(kind.names, default=0) < 1 << operand.field.width
                used |= mask


@each_revision
def test_every_bit_of_a_word_shows_in_its_disassembly_or_is_refused(isa):
    rng, revision = random.Random(isa), REVISIONS[isa]
    [word] = ipu_lang.assemble(random_program(rng, isa, 1), isa).words
    for bit in range(revision.word_bits):
        program = Program(revision, (word ^ 1 << bit,))
        try:
            text = ipu_lang.disassemble(program)
        except BinaryError:
            continue
        assert ipu_lang.assemble(text) == program


@each_revision
def test_a_damaged_binary_is_loaded_whole_or_refused(isa, tmp_path):
    rng = random.Random(isa)
    program = ipu_lang.assemble(random_program(rng, isa, 7), isa)
    size = program.revision.word_bytes
    for end in range(1, len(program.binary)):
        if end % size:
            with pytest.raises(BinaryError):
                Program.from_binary(program.binary[:end], isa)
        else:
            assert Program.from_binary(program.binary[:end]).words == program.words[: end // size]
    for count in range(1, 40):
        noise = rng.randbytes(count * size)
        with pytest.raises(BinaryError, match="--isa"):
            Program.from_binary(noise)
        assert len(Program.from_binary(noise, isa).words) == count
    for data, message in ((b"", "empty"), (bytes(size * 1025), "the limit is 1024")):
        (tmp_path / "k.bin").write_bytes(data)
        with pytest.raises(BinaryError, match=message):
            ipu_lang.load_program(tmp_path / "k.bin", isa=isa)
