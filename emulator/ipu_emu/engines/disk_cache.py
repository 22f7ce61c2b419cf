"""The disk cache of compiled code.

An entry is a checksum of its key and its code, and then the code. It is written through a rename,
so any number of processes may share the folder. A failure to read or write costs only time.
"""

from __future__ import annotations

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path

_SUFFIX = ".ipucode"
_DEFAULT_MEGABYTES = 200
_DIGEST_SIZE = hashlib.sha256().digest_size


def folder() -> Path:
    if chosen := os.environ.get("IPU_CACHE_DIR"):
        return Path(chosen)
    from platformdirs import user_cache_path

    return user_cache_path("ipu-tools", appauthor=False) / "translations"


def size_limit() -> int:
    """In bytes. `IPU_CACHE_MB=0` switches the cache off; so does a value that is no number."""
    text = os.environ.get("IPU_CACHE_MB") or str(_DEFAULT_MEGABYTES)
    return int(text) * 10**6 if text.isascii() and text.isdigit() else 0


def key_of(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


def load(key: str) -> bytes | None:
    """Give the code of an entry that is whole, is for this key, and was written by this user."""
    if not size_limit():
        return None
    path = folder() / f"{key}{_SUFFIX}"
    try:
        if hasattr(os, "getuid") and path.stat().st_uid != os.getuid():
            return None
        data = path.read_bytes()
    except OSError:
        return None
    code = data[_DIGEST_SIZE:]
    if data[:_DIGEST_SIZE] != _checksum(key, code):
        return None
    with suppress(OSError):
        os.utime(path)  # the entries that were used least recently go first
    return code


def store(key: str, code: bytes) -> None:
    if not size_limit():
        return
    home = folder()
    with suppress(OSError):
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor, name = tempfile.mkstemp(_SUFFIX, ".", home)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(_checksum(key, code) + code)
            Path(name).replace(home / f"{key}{_SUFFIX}")
        finally:
            Path(name).unlink(missing_ok=True)
        _trim(size_limit())


def entries() -> list[tuple[Path, int]]:
    """List the entries with their sizes, from the most recently used on."""
    found = []
    for path in folder().glob(f"*{_SUFFIX}"):
        with suppress(OSError):  # another process has just removed it
            status = path.stat()
            found.append((status.st_mtime_ns, path, status.st_size))
    return [(path, size) for _, path, size in sorted(found, reverse=True)]


def _trim(limit: int) -> None:
    """Remove entries until at most `limit` bytes are left. Raises `OSError`."""
    for path, size in entries():
        limit -= size
        if limit < 0:
            path.unlink(missing_ok=True)


def _checksum(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest()
