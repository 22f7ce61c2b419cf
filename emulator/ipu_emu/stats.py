"""The counters of a state's runs."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass
class RunStats:
    total_cycles: int = 0
    """Of the latest run that ended without a fault."""
    mult_active_cycles: int = 0
    acc_active_cycles: int = 0
    xmem_reads: int = 0
    xmem_writes: int = 0

    @property
    def xmem_accesses(self) -> int:
        return self.xmem_reads + self.xmem_writes

    @property
    def mult_utilization(self) -> float:
        return self.mult_active_cycles / self.total_cycles if self.total_cycles else 0.0

    @property
    def acc_utilization(self) -> float:
        return self.acc_active_cycles / self.total_cycles if self.total_cycles else 0.0

    def format_summary(self) -> str:
        rows = (
            ("Total cycles:", self.total_cycles, ""),
            ("Mult active:", self.mult_active_cycles, f"  ({self.mult_utilization:.1%})"),
            ("Acc  active:", self.acc_active_cycles, f"  ({self.acc_utilization:.1%})"),
            ("XMEM reads:", self.xmem_reads, ""),
            ("XMEM writes:", self.xmem_writes, ""),
            ("XMEM accesses:", self.xmem_accesses, ""),
        )
        lines = (f"{label:<21}{count:>8}{share}" for label, count, share in rows)
        return "\n".join(["=== Run summary ===", *lines])
