"""Grouping the adapter with the processes that a debuggee starts, so that they end together."""

from __future__ import annotations

import ctypes
import os
import struct
import sys
from contextlib import suppress

_JOB_OBJECT_EXTENDED_LIMIT_INFORMATION = 9
_BREAKAWAY_OK, _KILL_ON_JOB_CLOSE = 0x800, 0x2000
_LIMITS = struct.Struct("16x I 124x")
"""The 64-bit JOBOBJECT_EXTENDED_LIMIT_INFORMATION, of which only LimitFlags is set."""


def lead_a_group() -> bool:
    """Whether every process in our group is one of ours. A shell's pipeline has others."""
    if sys.platform == "win32":
        return False
    if os.getpgrp() == os.getpid():
        return os.getsid(0) == os.getpid()
    with suppress(OSError):
        os.setpgid(0, 0)
    return os.getpgrp() == os.getpid()


def join_a_job() -> None:
    """On Windows, have the system end our descendants when this process ends, even if killed."""
    if sys.platform == "win32":
        kernel32 = ctypes.WinDLL("kernel32")
        kernel32.CreateJobObjectW.restype = kernel32.GetCurrentProcess.restype = ctypes.c_void_p
        # No child inherits this handle, so the job closes with this process.
        job = ctypes.c_void_p(kernel32.CreateJobObjectW(None, None))
        limits = _LIMITS.pack(_KILL_ON_JOB_CLOSE | _BREAKAWAY_OK)
        kind = _JOB_OBJECT_EXTENDED_LIMIT_INFORMATION
        if kernel32.SetInformationJobObject(job, kind, limits, len(limits)):
            kernel32.AssignProcessToJobObject(job, ctypes.c_void_p(kernel32.GetCurrentProcess()))
