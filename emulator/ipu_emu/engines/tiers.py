"""Which engine runs which cycles."""

from __future__ import annotations

from ipu_emu.engines.code import Code
from ipu_emu.engines.interpreter import Interpreter
from ipu_emu.storage import State

ENGINES = ("auto", "interpreter", "native")


class Tiers:
    def __init__(self, code: Code, state: State, engine: str) -> None:
        self.interpreter = Interpreter(code, state)

    def run(self, pc: int, budget: int) -> tuple[int, int]:
        return self.interpreter.run(pc, min(budget, 1000))
