"""Symbolic links for tests."""

import sys
from contextlib import suppress

import pytest


def symlink(link, target):
    """Skip where none can be made: Windows needs a privilege, and Wine only pretends."""
    if sys.platform != "win32":
        link.symlink_to(target)
        return
    with suppress(OSError):
        link.symlink_to(target, (link.parent / target).is_dir())
    if not link.is_symlink():
        pytest.skip("cannot make symbolic links")
