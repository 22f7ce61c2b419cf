"""Library kernels: a `NAME.asm` with a `kernel.toml` beside it."""

from ipu_lang.project.kernel.definition import KERNEL_FILE, Kernel, load_kernel
from ipu_lang.project.kernel.names import Instance, instantiate
from ipu_lang.project.kernel.selection import Selection, selections
from ipu_lang.project.kernel.setup import case_of

__all__ = [
    "KERNEL_FILE",
    "Instance",
    "Kernel",
    "Selection",
    "case_of",
    "instantiate",
    "load_kernel",
    "selections",
]
