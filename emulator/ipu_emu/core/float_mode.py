"""Keeps subnormal numbers on a thread whose floating-point mode flushes them to zero.

XLA sets flush-to-zero and denormals-are-zero while it runs a callback. The mode belongs to the
thread, and the threads and processes that it starts inherit it.
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_libm = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)

_Environment = ctypes.c_uint64 * 16
"""Room for any platform's `fenv_t`, which holds MXCSR on x86-64 and FPCR on arm64."""


@contextmanager
def gradual_underflow() -> Iterator[None]:
    """Compute with subnormals as IEEE 754 specifies, and then restore the thread's mode."""
    if not flushes_subnormals():
        yield
        return
    saved = _current_environment()
    try:
        _libm.fesetenv(_DEFAULT_ENVIRONMENT)
        yield
    finally:
        _libm.fesetenv(saved)


def flushes_subnormals() -> bool:
    """Test this thread: flush-to-zero spoils the division, denormals-are-zero the comparison."""
    return sys.float_info.min / 2 == 0


def _current_environment() -> ctypes.Array[ctypes.c_uint64]:
    environment = _Environment()
    _libm.fegetenv(environment)
    return environment


# C's FE_DFL_ENV is a macro, which is -1 in glibc and musl. Elsewhere the importer's mode stands in.
_DEFAULT_ENVIRONMENT = ctypes.c_void_p(-1) if sys.platform == "linux" else _current_environment()
