"""What holds across bundles: paths, loops, constants, and where values come from and go."""

from ipu_lang.flow.loops import Loop, Pass
from ipu_lang.flow.merging import merge_fix
from ipu_lang.flow.program import Flow

__all__ = ["Flow", "Loop", "Pass", "merge_fix"]
