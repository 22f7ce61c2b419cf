"""`scalar_semantics` differs from `semantics` only in what is computed from vectors."""

import random

import pytest

from ipu_lang.isa import REVISIONS
from ipu_lang.isa.constant_folding import fold
from ipu_lang.isa.encoding import Operation, encode
from ipu_lang.isa.semantics import Setup, scalar_semantics, semantics


def crowded_word(revision, draw):
    """Every slot is filled, from so few registers that the instructions depend on each other."""
    operations = []
    for slot in revision.slots:
        real = [i for i in revision.instructions if i.slot == slot.kind and not i.stands_for]
        instruction = draw.choice(real)
        codes = tuple(draw.randrange(2) for _ in instruction.operands)
        operations.append(Operation(slot, instruction, codes))
    return encode(revision, operations, 0)


def scalar_facts(bundle):
    def scalar(value):
        return fold(
            value, lambda storage, index: index + 1 if storage.name in ("lr", "cr") else None
        )

    return (
        [(read.slot, read.place, read.timing, scalar(read.value)) for read in bundle.reads],
        [(write.slot, write.place, write.partial, write.start) for write in bundle.writes],
        [write.value for write in bundle.writes if write.storage.name == "lr"],
        [(check.slot, check.message, scalar(check.passes)) for check in bundle.checks],
        [(caution.kind, scalar(caution.when)) for caution in bundle.cautions],
        bundle.jump and (bundle.jump.target, bundle.jump.when),
    )


@pytest.mark.parametrize("revision", REVISIONS.values(), ids=list(REVISIONS))
def test_accesses_checks_and_scalars_agree(revision):
    draw = random.Random(0)
    for _ in range(40):
        setup = Setup(revision, draw.choice(list(revision.modes.values())))
        word = crowded_word(revision, draw)
        assert scalar_facts(scalar_semantics(setup, word)) == scalar_facts(semantics(setup, word))
