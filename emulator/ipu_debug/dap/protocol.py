"""DAP message framing, requests and events."""

from __future__ import annotations

import json
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Any, BinaryIO, TypeVar

from ipu_debug.errors import DebugError

Json = dict[str, Any]
_T = TypeVar("_T", str, int, bool)

_MAX_MESSAGE = 64 << 20
_MAX_HEADER = 4096
# A header is still found after the rest of a body that was longer than it said.
_LENGTH = re.compile(rb".*content-length:([^\r\n]*)", re.IGNORECASE)
_SEQ = re.compile(rb'"seq"\s*:\s*([0-9]{1,10})\b')
_COMMAND = re.compile(rb'"command"\s*:\s*"([\w/]{1,80})"')
_SEQS = range(1 << 31)  # DAP counts from 1, but Helix from 0
_KINDS = {str: "text", int: "an integer", bool: "true or false", list: "a list", dict: "an object"}


@dataclass(frozen=True)
class Arguments:
    """A JSON object whose entries are checked as they are taken. Null counts as left out."""

    entries: Mapping[str, Any]

    def __contains__(self, key: str) -> bool:
        return self.entries.get(key) is not None

    def get(self, key: str, default: _T) -> _T:
        return self.need(key, type(default)) if key in self else default

    def need(self, key: str, kind: type[_T]) -> _T:
        value: _T = self._checked(key, kind)
        return value

    def part(self, key: str) -> Arguments:
        return Arguments(self._checked(key, dict) if key in self else {})

    def parts(self, key: str) -> list[Arguments]:
        return [Arguments(item) for item in self.items(key, dict)]

    def items(self, key: str, kind: type) -> list[Any]:
        items = self._checked(key, list) if key in self else []
        if any(type(item) is not kind for item in items):
            raise DebugError(f"each of `{key}` must be {_KINDS[kind]}")
        return items

    def _checked(self, key: str, kind: type) -> Any:
        if key not in self:
            raise DebugError(f"the argument `{key}` is missing")
        value = self.entries[key]
        if type(value) is not kind:
            raise DebugError(f"`{key}` must be {_KINDS[kind]}")
        if type(value) is int and abs(value) >= 1 << 53:
            raise DebugError(f"`{key}` is too large")
        return value


@dataclass(frozen=True)
class Request:
    seq: int | None
    """None if it has none that a response could name."""
    command: str
    arguments: Arguments
    problem: str = ""
    """Why it is malformed, if it is."""


def requests(stream: BinaryIO) -> Iterator[Request]:
    """Until the end of the stream, whatever it holds."""
    length: bytes | None = None
    in_header = False
    while line := stream.readline(_MAX_HEADER):
        if line.strip():
            in_header = True
            length = match[1].strip() if (match := _LENGTH.match(line)) else length
        elif in_header:
            if length and length.isdigit() and int(length) <= _MAX_MESSAGE:
                yield _parsed(stream.read(int(length)))
            else:
                yield Request(None, "", Arguments({}), "a message has no valid `Content-Length`")
            length, in_header = None, False


def _parsed(body: bytes) -> Request:
    try:
        entries = json.loads(body.decode())
        if not isinstance(entries, dict):
            raise DebugError("it is not an object")
        message = Arguments(entries)
        seq, command = message.need("seq", int), message.need("command", str)
        if message.need("type", str) != "request" or seq not in _SEQS:
            raise DebugError("it is not a request with a valid `seq`")
        return Request(seq, command, message.part("arguments"))
    except (ValueError, RecursionError) as error:
        number, name = _SEQ.search(body), _COMMAND.search(body)
        found = int(number[1]) if number and int(number[1]) in _SEQS else None
        command = name[1].decode() if name else ""
        return Request(found, command, Arguments({}), f"a message is malformed: {error}")


class Client:
    """Any thread may send. Once the client is gone, messages are dropped."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self._seqs, self._lock = stream, count(1), threading.Lock()

    def respond(self, request: Request, body: Json | None) -> None:
        self._answer(request, {"success": True} | ({} if body is None else {"body": body}))

    def refuse(self, request: Request, message: str) -> None:
        if request.seq is None:
            self.print(message, "stderr")
            return
        # Braces in a `format` would be read as variables.
        error = {"id": 1, "format": message}
        if "{" in message:
            error = {"id": 1, "format": "{_message}", "variables": {"_message": message}}
        self._answer(request, {"success": False, "message": message, "body": {"error": error}})

    def event(self, name: str, **body: Any) -> None:
        self._send({"type": "event", "event": name, "body": body})

    def print(self, line: str, category: str = "console", **place: Any) -> None:
        self.event("output", category=category, output=line + "\n", **place)

    def _answer(self, request: Request, fields: Json) -> None:
        head = {"type": "response", "request_seq": request.seq, "command": request.command}
        self._send(head | fields)

    def _send(self, message: Json) -> None:
        with self._lock, suppress(OSError):
            body = json.dumps({"seq": next(self._seqs), **message}, allow_nan=False).encode()
            self._stream.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
            self._stream.flush()
