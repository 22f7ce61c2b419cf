"""Library kernels: a `NAME.asm` with a `kernel.toml` beside it.

This package is imported only where there is one, as it would add a twentieth to every short run.
"""

from ipu_lang.project.kernel.cases import bind_kernel, kernel_cases, kernel_seen_by, overridden
from ipu_lang.project.kernel.definition import Kernel, load_kernel
from ipu_lang.project.kernel.variants import Selection

__all__ = [
    "Kernel",
    "Selection",
    "bind_kernel",
    "kernel_cases",
    "kernel_seen_by",
    "load_kernel",
    "overridden",
]
