"""Library kernels: a `NAME.asm` with a `kernel.toml` beside it.

This package is imported only where there is one, as it would add a twentieth to every short run.
"""

from ipu_lang.project.kernel.cases import (
    bind_kernel,
    extended,
    kernel_cases,
    kernel_seen_by,
    overridden,
)
from ipu_lang.project.kernel_toml.definition import Kernel, load_kernel

__all__ = [
    "Kernel",
    "bind_kernel",
    "extended",
    "kernel_cases",
    "kernel_seen_by",
    "load_kernel",
    "overridden",
]
