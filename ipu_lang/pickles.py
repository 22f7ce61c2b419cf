"""The old names in stored pickles, resolved to today's classes when `pickle.load` asks for them.

A pickle names each class by its module. When you move or rename a class that pickles hold, list
its old name here.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from functools import cache, partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

_MOVED = {
    "ipu_emu.binding": {"Binding": "ipu_emu.host.lazy_machine.LazyMachine"},
    "ipu_emu.dtypes": {
        "DType": "ipu_emu.DType",
        "WideVectorArithmetic": "ipu_emu.WideVectorArithmetic",
    },
    "ipu_emu.faults": {"Fault": "ipu_emu.Fault"},
    "ipu_emu.machine": {
        "Machine": "ipu_emu.core.machine.Machine",
        "Snapshot": "ipu_emu.core.machine.Snapshot",
    },
    "ipu_emu.runs": {"Result": "ipu_emu.Result"},
    "ipu_graph.device": {"IpuDevice": "ipu_graph.IpuDevice"},
    "ipu_graph.sharded": {"TileShardedArray": "ipu_graph.TileShardedArray"},
    "ipu_lang.listing": {
        "Label": "ipu_lang.assembler.listing.Label",
        "Listing": "ipu_lang.assembler.listing.Listing",
    },
    "ipu_lang.program": {"BinaryError": "ipu_lang.BinaryError", "Program": "ipu_lang.Program"},
    "ipu_lang.project.kernel.names": {"Bank": "ipu_lang.project.kernel.variables.Bank"},
    "ipu_lang.project.launch_values": {
        "Base": "ipu_lang.project.headers.launch_values.Base",
        "CrAllocator": "ipu_lang.project.headers.launch_values.CrAllocator",
        "Operation": "ipu_lang.project.headers.launch_values.TermOp",
        "Symbol": "ipu_lang.project.headers.launch_values.Symbol",
        "_Clamp": "ipu_lang.project.headers.launch_values._Clamp",
    },
    "ipu_lang.project.vertex": {"_Stored": "ipu_lang.project.headers.vertex._Stored"},
    "ipu_lang.syntax": {
        "BundleSyntax": "ipu_lang.syntax.tree.BundleSyntax",
        "Statement": "ipu_lang.syntax.tree.Statement",
        "Word": "ipu_lang.syntax.tree.Word",
    },
}

_REBUILT = {
    "ipu_lang.listing",
    *(f"ipu_lang.flow.{name}" for name in ("graph", "program", "sources", "steps")),
    *(f"ipu_lang.isa.{name}" for name in ("activations", "cycle", "datapath", "fp8", "nx8")),
    *(f"ipu_lang.isa.{name}" for name in ("r2026_03", "r2026_08", "r2026_10", "state")),
}
"""Former modules of instruction tables and cached analyses. `Listing` rebuilds what it needs of
those from its revision, so any name in them that has not moved is a `Placeholder`."""

_REMOVED = {
    "ipu_lang.flow.constants": ("Constants",),
    "ipu_lang.flow.loops": ("Loop", "Pass"),
    "ipu_lang.isa.encoding": ("Operation",),
    "ipu_lang.isa.operands": ("Field", "Operand", "OperandType"),
    "ipu_lang.isa.revision": ("Hazard", "Instruction", "Slot"),
    "ipu_lang.isa.values": ("Kind", "Op", "Value"),
}
"""More such names. Each becomes a `Placeholder` if its module no longer has it."""


class Placeholder:
    """Stands for an object that is discarded after loading. It keeps the pickled attributes."""

    def __init__(self, *arguments: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        if isinstance(state, dict):
            vars(self).update(state)


class FormerModules:
    """An import hook of last resort, which provides the modules that no longer exist."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name in _MOVED or name in _REBUILT or name in _REMOVED:
            return ModuleSpec(name, self)  # type: ignore[arg-type]  # `abc.Loader` imports slowly
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(_resolve, module.__name__)


def install() -> None:
    sys.meta_path.append(FormerModules())


def _resolve(module: str, name: str) -> object:
    if target := _MOVED.get(module, {}).get(name):
        if name == "Listing":
            _extend_existing_modules()
        home, _, attribute = target.rpartition(".")
        return getattr(import_module(home), attribute)
    if name in _REMOVED.get(module, ()) or (module in _REBUILT and not name.startswith("__")):
        return Placeholder
    raise AttributeError(f"module {module!r} has no attribute {name!r}")


@cache
def _extend_existing_modules() -> None:
    """Give old names to the modules that still exist. Pickles use those only inside a listing."""
    for name in (*_MOVED, *_REMOVED):
        if name.startswith("ipu_lang."):
            vars(import_module(name)).setdefault("__getattr__", partial(_resolve, name))
