"""Seeded nonsense for the framing, the requests and the expressions."""

import io
import json
import random
from contextlib import suppress

import pytest

from ipu_debug.breakpoints.model import AddressLocation, Breakpoint, Breakpoints
from ipu_debug.core.debugger import Debugger
from ipu_debug.core.events import finish
from ipu_debug.dap import protocol
from ipu_debug.dap.server import HANDLERS
from ipu_debug.errors import DebugError
from ipu_debug.run import Run
from ipu_debug.values.expressions import FUNCTIONS
from ipu_debug.values.formatting import text_of
from tests.debug.dap.client import Refused, framed
from tests.debug.dap.test_history import KERNELS, machine_for

SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 9))]


def request(seq):
    return framed(json.dumps({"seq": seq, "type": "request", "command": "threads"}).encode())


@pytest.mark.parametrize("seed", SEEDS)
def test_the_framing_recovers_from_any_damage(seed):
    rng = random.Random(seed)
    scraps = [b"\r\n", b"\r\n\r\n", b"Content-Length: ", b"-1", b"9" * 5000, b"\xff\0", b"[" * 3000]
    for _ in range(500):
        damaged = bytearray(request(1))
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(damaged) + 1)
            damaged[at : at + rng.randrange(9)] = rng.choice([*scraps, rng.randbytes(1), b""])
        # A length that is too great takes some of the good messages with it.
        after = b"".join(map(request, range(2, 30)))
        last = list(protocol.requests(io.BytesIO(damaged + after)))[-1]
        assert last.seq == 29 or last.problem


ATOMS = [
    *("lr1", "cr15", "cr3.L", "lrd2", "r0", "r_acc", "r_cyclic", "r_mask", "xmem", "pc", "cycle"),
    *("top", "nil", "0", "1", "-1", "127", "128", "0x7fffffff", "2**200", "1e400", "0.5", "'a'"),
    *("True", "None", "[]", "[1, 2.5]", "row(3)", "f32(0, 4)"),
]
FORMS = [
    *("(@ # @)", "(@ # @)", "-@", "~@", "not @", "@[@]", "@[@:@]", "@[::@]", "@[@, @]", "[@, @]"),
    *("(@ if @ else @)", "@ < @ < @", "$(@)", "$(@)", "$(@, @)", "$()", "@.x"),
]
OPERATORS = [*"+-*/%&|^<", "//", "**", "<<", ">>", "==", "!=", ">=", "and", "or", "in"]
CALLED = [*FUNCTIONS, "row", "u8", "i16", "f32", "eval"]


def expression(rng, depth):
    if depth == 0 or rng.random() < 0.25:
        return rng.choice(ATOMS)
    parts = {
        "@": lambda: expression(rng, depth - 1),
        "#": lambda: rng.choice(OPERATORS),
        "$": lambda: rng.choice(CALLED),
    }
    return "".join(parts[c]() if c in parts else c for c in rng.choice(FORMS))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("isa", list(KERNELS)[1:])
@pytest.mark.filterwarnings("error")
def test_an_expression_gives_a_value_or_says_why_not(isa, seed):
    rng, debugger = random.Random(seed), Debugger(Run(machine_for(isa)), Breakpoints(), print)
    names, values = debugger.names(), 0
    for _ in range(1000):
        text = expression(rng, 3)
        if rng.random() < 0.1:
            text = text[: rng.randrange(len(text))] + rng.choice("\0\ud800é(]=\n\\'")
        with suppress(DebugError):
            values += bool(text_of(names.evaluate(text), as_hex=rng.random() < 0.5))
        with suppress(DebugError):
            names.state(text)
        with suppress(DebugError):
            debugger.assign(rng.choice(["lr1", "r0", "r_acc[:2]", text]), text, names)
    assert values > 200


@pytest.mark.parametrize("seed", SEEDS)
def test_the_engine_and_the_evaluator_agree_on_a_condition(seed):
    """Comparisons of registers are built into the engines' code. `or False` keeps them out."""
    rng = random.Random(seed)

    def stops(condition):
        machine, breakpoints = machine_for("2026.08"), Breakpoints()
        machine.set_lr(4, 12)
        machine.set_lr(6, -5)
        machine.set_lr(7, 0x7FFF_FFFF)
        breakpoints.replace((), [Breakpoint.of(AddressLocation(1), condition)])
        debugger = Debugger(Run(machine), breakpoints, print)
        return [machine.cycles for _ in iter(lambda: finish(debugger.resume()), None)]

    terms = ["lr1", "lr2", "lr6", "lr7 + lr2", "lr6 - lr7", "cycle", "7", "-5", "1 << 31", "cr2"]
    terms += ["lr1 % 8", "(lr6 - lr2) % 4", "lr2 % 3", "lr6 & lr1"]
    for _ in range(12):
        pairs = (
            rng.choice([" < ", " == ", " >= ", " != "]).join(rng.sample(terms, 2)) for _ in "ab"
        )
        condition = rng.choice([" and ", " or "]).join(pairs)
        assert stops(condition) == stops(f"({condition}) or False"), condition


KEYS = [
    *("threadId", "frameId", "variablesReference", "name", "value", "expression", "context"),
    *("source", "path", "sourceReference", "breakpoints", "line", "endLine", "lines", "column"),
    *("text", "dataId", "bytes", "asAddress", "memoryReference", "offset", "count", "data"),
    *("instructionReference", "instructionCount", "instructionOffset", "filters", "format"),
    *("condition", "hitCondition", "logMessage", "start", "levels", "startFrame"),
]
NUMBERS = [0, 1, 1, 2, 256, -1, 1 << 31, 1 << 52, 1 << 70]
TEXTS = ["", "lr1", "r_acc", "0x10", "r0:0x4", "-5", "\0", "\ud800", "{", "[1]", "repl", "AAAA"]
NUMERIC = ("Id", "Reference", "line", "Line", "column", "bytes", "ffset", "ount", "start", "levels")


def value_for(rng, key, depth):
    """Mostly of the right type, so that it gets past the first check."""
    if rng.random() < 0.03:
        return rng.choice([None, True, 0.5, [], [[]], {}, *NUMBERS, *TEXTS])
    if key in ("source", "format", "breakpoints"):
        inner = {key: value_for(rng, key, depth - 1) for key in rng.sample(KEYS, 24 * (depth > 0))}
        return [inner] if key == "breakpoints" else inner
    if key in ("lines", "filters", "asAddress"):
        return {"lines": [rng.choice(NUMBERS)], "filters": TEXTS[:2], "asAddress": True}[key]
    is_text = key in ("dataId", "memoryReference", "instructionReference")
    if key in ("threadId", "frameId") and rng.random() < 0.8:
        return 1 if key == "threadId" else 256
    return rng.choice(NUMBERS if key.endswith((*NUMERIC, "Frame")) and not is_text else TEXTS)


@pytest.mark.parametrize("seed", SEEDS)
def test_no_request_breaks_the_adapter(entered, seed):
    rng = random.Random(seed)
    moves = {"continue", "next", "stepIn", "stepOut", "restart", "terminate", "disconnect"}
    commands = sorted(HANDLERS.keys() - moves - {"initialize"})
    for _ in range(300):
        arguments = {key: value_for(rng, key, 1) for key in rng.sample(KEYS, 28)}
        try:
            entered.ask(command := rng.choice(commands), **arguments)
        except Refused as error:
            assert "internal error" not in str(error), (command, arguments)
    entered.ask("pause", threadId=1)
    assert entered.number("1 + 1") == 2
    assert "Traceback" not in entered.output()
