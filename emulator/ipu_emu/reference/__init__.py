"""The reference's model API, with which an RTL bench compares a design bundle by bundle."""

from ipu_emu.reference.accesses import XmemAccess
from ipu_emu.reference.model import ReferenceModel, RunResult, RunState, Status
from ipu_emu.reference.statistics import Stats
from ipu_emu.trace import TraceWriter, read_trace

API_VERSION = "2.2.0"

__all__ = [
    "API_VERSION",
    "ReferenceModel",
    "RunResult",
    "RunState",
    "Stats",
    "Status",
    "TraceWriter",
    "XmemAccess",
    "read_trace",
]
