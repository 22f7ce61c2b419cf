"""Programs for the property tests."""

from ipu_lang.isa import REVISIONS
from ipu_lang.isa.operands import spelling
from tests.conformance.cases import all_cases

SOURCES = [
    (case["isa"], case["source"])
    for case in all_cases("assemble")
    if "binary" in case
    and len(case["source"]) < 3000
    and not case.keys() & {"files", "defines", "kernel_toml", "target"}
]
TEMPLATES = [(isa, text) for isa, text in SOURCES if "{%" in text or "{{" in text]


def random_bundles(rng, isa, count):
    """Bundles of instructions, each a list of words. Bundle N is labelled `atN`."""
    revision = REVISIONS[isa]

    def word(kind):
        if kind.is_target:
            return rng.choice([f"at{rng.randrange(count)}", f"+{rng.randrange(1025 - count)}"])
        numbers = [rng.choice(kind.numbers), kind.numbers[0]] if kind.numbers else []
        return spelling(rng.choice([*kind.names.values(), *numbers]))

    def bundle():
        slots = rng.sample(revision.slots, rng.randint(1, len(revision.slots)))
        chosen = [
            rng.choice([i for i in revision.instructions if i.slot == slot.kind]) for slot in slots
        ]
        barred = {kind for instruction in chosen for kind in instruction.barred}
        # A no-op may take any free slot, so the others choose first.
        kept = sorted((i for i in chosen if i.slot not in barred), key=lambda i: i.is_nop)
        return [[i.mnemonic, *(word(operand.type) for operand in i.operands)] for i in kept]

    return [bundle() for _ in range(count)]


def random_program(rng, isa, count):
    return "".join(
        f"at{address}:\n    " + ";\n    ".join(map(" ".join, bundle)) + ";;\n"
        for address, bundle in enumerate(random_bundles(rng, isa, count))
    )


def with_aliases(text):
    """The same program as authors write it, with a name for each register that it can."""
    names = [f"{bank}{n}" for bank in ("lr", "cr") for n in range(16)]
    lines = [f'{{% set my_{name} = "{name}" %}}  {{# what {name} holds #}}\n' for name in names]
    for name in names:
        for after in " ;":
            text = text.replace(f" {name}{after}", f" {{{{ my_{name} }}}}{after}")
    return "".join(lines) + text
