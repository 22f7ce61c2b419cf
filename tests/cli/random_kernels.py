"""Random 2026.08 kernels that run without a fault, in the styles that authors write."""

ALIASES = {"cr2": "X", "cr3": "Y", "cr7": "N", "cr15": "DS", "lr1": "row", "lr2": "out"}
CASE = """[[case]]
program = "k.asm"
mode = "fp32"
cr = { 2 = 0, 3 = 64, 4 = 2, 5 = -3, 7 = 128 }
lr = { 6 = 0x0302_0100, 8 = 0x0706_0504 }
"""


def _bundle(rng, has_activated):
    ds, row = rng.choice(["cr15", "cr15", "cr7"]), rng.choice(["lr1", "lr2"])
    factor = rng.choice(["cr1", "cr5", "cr4", "lr1"])
    function = rng.choice(["identity", "identity", "relu", "tanh"])
    slots = [
        (0.4, ["INC lr1 1", "ADD lr1 lr1 cr1"]),
        (0.2, ["INC lr2 2", "SET lr2 cr7", "ADDBI lrd6 1"]),
        (0.5, [f"LDR_CYCLIC_MULT_REG {row} cr2 lr0", f"LDR_MULT_REG r0 {row} cr2"] * 2
         + [f"LDR_MULT_MASK_REG {row} cr2"]),
        (0.7, [f"MULT.RC.VE lr0 {factor} 0 lr0 {ds}", f"MULT.RC.VV lr0 r0 1 lr0 {ds}"]),
        (0.5, ["ACC.ADD", "ACC.ADD.FIRST", f"AGG.SUM {row} {ds}", "ACC.RESHAPE lrd6 lrd8 0"]),
    ]  # fmt: skip
    chosen = [rng.choice(texts) for chance, texts in slots if rng.random() < chance]
    store = f"STR_POST_AAQ_REG {row} cr3"
    if has_activated and rng.random() < 0.2:
        return chosen or ["NOP"], True
    if has_activated:
        chosen.append(store)
    elif (kind := rng.random()) < 0.4:
        chosen += [f"ACTIVATE.QUANTIZE {function} {ds}", *[store] * (kind < 0.2)]
        has_activated = kind >= 0.2
        return chosen, has_activated
    elif kind < 0.5:
        chosen.append(f"STR_ACC_REG {row} cr3")
    return chosen or ["NOP"], False


def random_kernel(rng):
    aliased, lower, shuffled = (rng.random() < chance for chance in (0.6, 0.3, 0.3))
    strips = rng.choice(["", "-"])
    separator = rng.choice(["; ", ";\n    ", " ;   # note\n    "])
    ending = rng.choice([";;\n", " ;;  {# done #}\n"])
    in_macros = {m for m in ("ACT", "STR", "MUL", "AGG", "LDR") if rng.random() < 0.3}
    macros = {}

    def written(instruction):
        mnemonic, *operands = instruction.split()
        shown = mnemonic.lower() if lower else mnemonic
        names = [ALIASES.get(word) if aliased else None for word in operands]
        if mnemonic[:3] not in in_macros:
            words = (f"{{{{ {n} }}}}" if n else w for n, w in zip(names, operands, strict=True))
            return " ".join([shown, *words])
        name, parameters = mnemonic.lower().replace(".", "_"), "abcde"[: len(operands)]
        body = " ".join([shown, *(f"{{{{ {p} }}}}" for p in parameters)])
        macros[name] = (
            f"{{% macro {name}({', '.join(parameters)}) -%}}\n    {body}\n{{%- endmacro %}}\n"
        )
        arguments = (n or f'"{w}"' for n, w in zip(names, operands, strict=True))
        return f"{{{{ {name}({', '.join(arguments)}) }}}}"

    bundles, has_activated = [], False
    while len(bundles) < 6 or has_activated:
        bundle, has_activated = _bundle(rng, has_activated)
        if shuffled:
            rng.shuffle(bundle)
        bundles.append(bundle)
    bundles.append(["INC lr3 1", "BLT lr3 cr4 top"])
    body = "".join(f"    {separator.join(map(written, bundle))}{ending}" for bundle in bundles)
    sets = [f'{{%{strips} set {name} = "{value}" %}}\n' for value, name in ALIASES.items()]
    start = "    LDR_CYCLIC_MULT_REG lr0 cr2 lr0;;\n    LDR_MULT_REG r0 lr0 cr2;;\n"
    return "".join([*sets * aliased, *macros.values(), start, "top:\n", body, "    BKPT;;\n"])
