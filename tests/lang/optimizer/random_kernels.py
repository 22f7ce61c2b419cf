"""Seeded random kernels with nested loops, early exits, diamonds and host-set LRs."""

import random
from dataclasses import dataclass

from ipu_lang.isa import revision_named
from ipu_lang.isa.registers import Place

BASES = ("cr2", "cr3", "cr4")
LIMITS = ("cr5", "cr6", "cr7")
STEPS = ("cr8", "cr9")
ONE, QUARTER, FACTOR, FORMAT, SHAPE = "cr10", "cr11", "cr12", "cr13", "cr14"
TRIP_COUNTS = (0, 1, 2, 3, 4, 9)


@dataclass(frozen=True)
class Kernel:
    isa: str
    source: str
    may_alias: bool
    ring_lrs: tuple[str, ...]

    def registers(self, rng, mode):
        """Choose the CRs and LRs of one run."""
        unit = 128 if self.isa == "2026.03" else 1
        rows = rng.choices(range(200, 204), k=3) if self.may_alias else (200, 4000, 8000)
        crs = {
            **{name: row * unit for name, row in zip(BASES, rows, strict=True)},
            **{name: rng.choice(TRIP_COUNTS) for name in LIMITS},
            **{name: rng.choice((0, 1, 1, 2, 4)) * unit for name in STEPS},
            ONE: 1,
            QUARTER: 128,
            FACTOR: 0x0014_7F02 if mode == "nx8" else 0x3FC0_0002,
            FORMAT: 0x0148,
            SHAPE: 0x1080 if self.isa == "2026.10" else rng.choice((128, 60)),
        }
        lrs = {f"lr{index}": rng.randrange(4) for index in range(16)}
        lrs |= {name: rng.randrange(4) * 128 for name in self.ring_lrs}
        return {int(n[2:]): v for n, v in crs.items()}, {int(n[2:]): v for n, v in lrs.items()}


def random_kernel(seed, isa):
    return _Generator(random.Random(seed), isa).kernel()


class _Generator:
    def __init__(self, rng, isa):
        self.rng, self.isa, self.revision = rng, isa, revision_named(isa)
        self.is_first = isa == "2026.03"
        names = [f"lr{index}" for index in range(16)]
        pair = rng.randrange(4, 8) * 2
        self.pair = f"lrd{pair}"
        del names[pair : pair + 2]
        rng.shuffle(names)
        self.zero, self.limit, *names = names
        self.counters, self.rings = names[:3], names[3:5]
        self.pointers = names[5 : 5 + rng.choice((2, 3, 7))]
        self.packing = rng.choice((0, 0, 0.5, 0.9))
        self.rare = rng.choice((0, 0, 0.3, 0.7))
        self.lines, self.bundle, self.labels = [], [], 0

    def kernel(self):
        rng = self.rng
        for name in (self.zero, *self.pointers, *self.rings):
            if name == self.zero or rng.random() < 0.6:
                self.clear(name)
        self.end_bundle()
        self.straight(rng.choice((0, 0, 12)), 0)
        for _ in range(rng.randint(1, 2)):
            self.loop(0)
            self.straight(rng.randint(0, 3), 0)
        self.emit(self.vector("store", 0))
        self.emit({"2026.03": "bkpt", "2026.08": "BKPT", "2026.10": "HALT"}[self.isa])
        self.end_bundle()
        source = f"# ipu: isa={self.isa}\n" + "\n".join(self.lines) + "\n"
        return Kernel(self.isa, source, rng.random() < 0.3, tuple(self.rings))

    # ---- Bundles

    def emit(self, text):
        instruction = self.revision[text.split()[0]]
        held = [self.revision[other.split()[0]] for other in self.bundle]
        room = sum(slot.kind == instruction.slot for slot in self.revision.slots)
        written = [t.split()[1] for t, i in zip(self.bundle, held, strict=True) if i.slot == "lr"]
        if (
            sum(other.slot == instruction.slot for other in held) == room
            or any(instruction.excludes(other) for other in held)
            or (instruction.slot == "lr" and text.split()[1] in written)
            or self.rng.random() >= self.packing
        ):
            self.end_bundle()
        self.bundle.append(text)
        if instruction.slot == "cond":
            self.end_bundle()

    def end_bundle(self):
        if self.bundle:
            self.lines.append("    " + "; ".join(self.bundle) + ";;")
        self.bundle = []

    def new_label(self):
        self.labels += 1
        return f"label{self.labels}"

    def label(self, name):
        self.end_bundle()
        if self.lines[-1].endswith(":"):
            self.lines.append("    acc_nop;;" if self.is_first else "    NOP;;")
        self.lines.append(f"{name}:")

    # ---- Control flow

    def loop(self, depth):
        rng, counter = self.rng, self.counters[depth]
        top, done, limit = self.new_label(), self.new_label(), rng.choice(LIMITS)
        style = rng.choice(("do", "do", "do", "while", "guarded", "down", "unequal"))
        if style == "down":
            self.copy(counter, limit)
        else:
            self.clear(counter)
        self.end_bundle()
        if style in ("guarded", "unequal"):
            self.branch(">=", counter, limit, done)
        self.label(top)
        if style == "while":
            self.straight(rng.randint(0, 1), depth + 1)
            self.branch(">=", counter, limit, done)
        self.body(depth, done)
        self.increment(counter, -1 if style == "down" else 1)
        self.straight(rng.choice((0, 0, 1)), depth + 1)
        if style == "while":
            self.emit(f"{'b' if self.is_first else 'B'} {top}")
        elif style == "down":
            self.branch("<", self.zero, counter, top)
        else:
            self.branch("!=" if style == "unequal" else "<", counter, limit, top)
        self.label(done)

    def body(self, depth, done):
        rng = self.rng
        self.straight(rng.randint(1, rng.choice((8, 8, 20))), depth + 1)
        choice = rng.random()
        if choice < 0.25 and depth < 2:
            self.loop(depth + 1)
        elif choice < 0.4:
            skip = self.new_label() if choice < 0.33 else done
            relation = rng.choice(("<", ">=", "==", "!="))
            self.branch(relation, rng.choice(self.indices(depth + 1)), rng.choice(LIMITS), skip)
            self.straight(rng.randint(0, 3), depth + 1)
            if skip != done:
                self.label(skip)
        else:
            return
        self.straight(rng.randint(0, 3), depth + 1)

    def branch(self, relation, left, right, target):
        if not self.is_first:
            name = {"<": "BLT", ">=": "BGE", "==": "BEQ", "!=": "BNE"}[relation]
            suffix = ".S" * (self.isa == "2026.10" and relation in ("<", ">="))
            self.emit(f"{name}{suffix} {left} {right} {target}")
            return
        if right.startswith("cr"):
            self.copy(self.limit, right)
            self.end_bundle()
            right = self.limit
        if relation == ">=":
            self.emit(f"blt {left} {right} +2")
            self.emit(f"b {target}")
        elif relation != "<" and self.rng.random() < 0.1 and left in self.pointers:
            self.emit(f"{'bz' if relation == '==' else 'bnz'} {left} {right} {target}")
        else:
            name = {"<": "blt", "==": "beq", "!=": "bne"}[relation]
            self.emit(f"{name} {left} {right} {target}")

    # ---- Instructions

    def indices(self, depth):
        return [*self.pointers, *self.counters[:depth], self.zero]

    def straight(self, count, depth):
        kinds = ("load", "load", "mult", "mult", "acc", "acc", "aaq", "store", "lr", "lr", "lr")
        for kind in self.rng.choices(kinds, k=count):
            if kind == "lr":
                self.arithmetic(depth)
            else:
                self.emit(self.vector(kind, depth))

    def clear(self, name):
        self.emit(f"set {name} 0" if self.is_first else f"SET {name} cr0")

    def copy(self, name, cr):
        self.emit(f"add {name} {self.zero} {cr}" if self.is_first else f"SET {name} {cr}")

    def increment(self, name, amount):
        mnemonic = "INC" if amount >= 0 else "DEC"
        self.emit(f"incr {name} {amount}" if self.is_first else f"{mnemonic} {name} {abs(amount)}")

    def arithmetic(self, depth):
        rng, pointer = self.rng, self.rng.choice(self.pointers)
        add, subtract = ("add", "sub") if self.is_first else ("ADD", "SUB")
        if rng.random() < self.rare:
            other = rng.choice(self.indices(depth))
            choices = [f"{add} {pointer} {other} {rng.choice(self.pointers)}"]
            choices.append(f"{subtract} {pointer} {pointer} {rng.choice((other, ONE))}")
            if not self.is_first:
                modulo = "INC.MODP2" if self.isa == "2026.10" else "INCR_MOD_POW2"
                choices.append(f"{modulo} {rng.choice(self.rings)} {QUARTER} 9")
                choices += [f"{modulo} {pointer} {other} 3", f"ADDBI {self.pair} 1"]
            self.emit(rng.choice(choices))
        elif (choice := rng.random()) < 0.45:
            self.increment(
                pointer, rng.choice((1, 1, 2, 4)) * rng.choice((1, 1 + 127 * self.is_first))
            )
        elif choice < 0.8:
            self.emit(f"{add} {pointer} {pointer} {rng.choice(STEPS)}")
        elif choice < 0.9:
            self.emit(f"{add} {pointer} {rng.choice(self.indices(depth))} {rng.choice(STEPS)}")
        else:
            self.clear(pointer)

    def vector(self, kind, depth):
        def kind_of(instruction):
            if instruction.counter == "xmem_writes":
                return "store"
            return "load" if instruction.counter == "xmem_reads" else instruction.slot

        usable = [i for i in self.revision.instructions if not i.is_nop]
        choices = [i for i in usable if kind_of(i) == kind] or [
            i for i in usable if kind_of(i) == "store"
        ]
        if self.rng.random() >= self.rare:  # these fault in some modes, or with some data
            risky = ("MASK", "mask", "LUT", "EXACT", "STRIDE", "stride", "RESHAPE")
            choices = [i for i in choices if not any(word in i.mnemonic for word in risky)]
        instruction = self.rng.choice(choices)
        operands = (self.operand(operand, depth) for operand in instruction.operands)
        return " ".join((instruction.mnemonic, *operands))

    def operand(self, operand, depth):
        rng, kind = self.rng, operand.type
        half = ".L" * (self.isa == "2026.10")
        fixed = {
            "index": rng.choice((*self.rings, self.zero)),
            "rc_idx": rng.choice((*self.rings, self.zero, *self.pointers[:1])),
            "mask_shift": self.zero,
            "base": rng.choice(BASES),
            "table_id": rng.choice(BASES),
            "ds": SHAPE + half,
            "qf": FORMAT + half,
            "activation_fn": rng.choice(("identity", "relu")),
            "then": "value",
            "horizontal_stride": "on",
            "vertical_stride": "on",
        }
        if operand.name in fixed:
            return fixed[operand.name]
        if "lrd0" in kind.codes:
            return self.pair
        choices = [name for name in (*self.indices(depth), FACTOR) if name in kind.codes]
        if not choices:
            choices = [m.name if isinstance(m, Place) else m for m in kind.names.values()]
        return str(rng.choice(choices or kind.numbers))
