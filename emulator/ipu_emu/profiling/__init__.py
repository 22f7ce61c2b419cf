"""Where a run's cycles went.

The engines count each bundle's runs anyway, and all else follows from those counts and from the
program, so profiling hardly slows a run.
"""

from ipu_emu.profiling.building import profile_case, profile_of
from ipu_emu.profiling.memory import Area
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
