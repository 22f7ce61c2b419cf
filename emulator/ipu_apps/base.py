"""The base class of applications."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ipu_emu.emulator import DebugCallback, run_test
from ipu_emu.ipu_state import IpuState
from ipu_lang.source import StrPath


class IpuApp:
    """A program, and the host code before and after its run. Override `setup` and `teardown`.

    `inst_path` is a `.bin`, a `.mem` or an `.asm`. Any other keyword becomes an attribute.
    """

    def __init__(
        self, *, inst_path: StrPath, output_path: StrPath | None = None, **kwargs: Any
    ) -> None:
        self.inst_path = Path(inst_path)
        self.output_path = Path(output_path) if output_path else None
        for name, value in kwargs.items():
            setattr(self, name, value)

    def setup(self, state: IpuState) -> None:
        """Fill XMEM and set registers. The program is already loaded."""

    def teardown(self, state: IpuState) -> None:
        """Collect the results. It is not called after a fault."""

    def run(
        self,
        *,
        max_cycles: int = 1_000_000,
        debug_callback: DebugCallback | None = None,
        state: IpuState | None = None,
        elu_alpha: float | None = None,
    ) -> tuple[IpuState, int]:
        """Run on `state`, or on a new one, and return it with the number of cycles."""
        return run_test(
            inst_path=self.inst_path,
            setup=self.setup,
            teardown=self.teardown,
            max_cycles=max_cycles,
            debug_callback=debug_callback,
            state=state,
            elu_alpha=getattr(self, "elu_alpha", None) if elu_alpha is None else elu_alpha,
        )
