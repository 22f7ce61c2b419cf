"""Capture of the debuggee's standard streams as `output` events."""

from __future__ import annotations

import codecs
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import BinaryIO

from ipu_debug.dap.protocol import Client

_MARK = b"\0ipu: caught up\0"
_CHUNK = 1 << 20
"""More than a pipe holds, so that no read ends inside a mark."""


def take_streams() -> tuple[BinaryIO, BinaryIO]:
    """The real stdin and stdout, which the debuggee and its children can no longer reach."""
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(nothing := os.open(os.devnull, os.O_RDONLY), 0)
    os.close(nothing)
    return incoming, outgoing


class OutputCapture:
    """It works on file descriptors, and so also hears C libraries and child processes."""

    def __init__(self, client: Client) -> None:
        self._pipes = [
            _Pipe(descriptor, partial(_show, client, name))
            for name, descriptor in (("stdout", 1), ("stderr", 2))
        ]
        # The old streams remember whether they could seek, and what they could encode.
        sys.stdout, sys.stderr = (pipe.stream for pipe in self._pipes)

    def catch_up(self) -> None:
        """Return once the client has all that was printed so far."""
        for pipe in self._pipes:
            pipe.catch_up()


def _show(client: Client, category: str, text: str) -> None:
    client.event("output", category=category, output=text)


class _Pipe:
    def __init__(self, descriptor: int, show: Callable[[str], None]) -> None:
        self._show, self._marks = show, threading.Semaphore(0)
        self._outlet, self._inlet = os.pipe()
        os.dup2(self._inlet, descriptor)
        self.stream = os.fdopen(
            descriptor,
            "w",
            buffering=1,
            encoding="utf-8",
            errors="backslashreplace",
            newline="\n",
            closefd=False,
        )
        threading.Thread(target=self._pump, name="ipu-console", daemon=True).start()

    def catch_up(self) -> None:
        with suppress(OSError, ValueError):  # the debuggee may have closed it
            self.stream.flush()
        os.write(self._inlet, _MARK)
        self._marks.acquire(timeout=1)

    def _pump(self) -> None:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        while data := os.read(self._outlet, _CHUNK):
            if text := decoder.decode(data.replace(_MARK, b"")):
                self._show(text)
            for _ in range(data.count(_MARK)):
                self._marks.release()
