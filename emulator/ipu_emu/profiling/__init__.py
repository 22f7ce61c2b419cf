"""The profiler: cycles by bundle, line, loop and slot.

The engines count each bundle's runs anyway, and all else follows from those counts and from the
program, so profiling hardly slows a run.
"""

from ipu_emu.profiling.build import profile_case, profile_of
from ipu_emu.profiling.memory_map import Area
from ipu_emu.profiling.model import Bundle, Line, Loop, Profile
from ipu_emu.profiling.recorder import Recording, recording

__all__ = [
    "Area",
    "Bundle",
    "Line",
    "Loop",
    "Profile",
    "Recording",
    "profile_case",
    "profile_of",
    "recording",
]
