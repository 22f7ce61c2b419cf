"""The context that a request handler receives, and handler registration."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from ipu_lang.editor.document import Document
from ipu_lang.editor.workspace import Workspace
from ipu_lang.source import Span
from ipu_lsp.positions import Positions


@dataclass(frozen=True)
class Handler:
    method: str
    answer: Callable[[Any, Any], object]
    """Takes a `RequestContext` or a `DocumentRequest`, and the parameters. It runs on a thread."""
    options: object = None
    needs_document: bool = True
    patience: float | None = None
    """Seconds to wait for the analysis. After that, or after an edit, a sketch has to do."""
    follows_changes: bool = False
    """Whether it has no position in the text, so that a newer text will do."""


@dataclass(frozen=True)
class ClientSupport:
    settings: Mapping[str, bool]
    snippets: bool
    outlines: bool
    """Whether it takes symbols as a tree."""
    label_offsets: bool
    """Whether it takes a parameter as a place in its signature, and not only as a text."""
    markdown: bool
    """False only if it lists the formats of a hover, and leaves this one out."""


@dataclass(frozen=True)
class RequestContext:
    workspace: Workspace
    positions: Positions
    client: ClientSupport


@dataclass(frozen=True)
class DocumentRequest(RequestContext):
    document: Document

    def offset(self, position: types.Position) -> int:
        return self.positions.offset(self.document.source, position)

    def span(self, where: types.Range) -> Span:
        return self.positions.span(self.document.source, where)


class Refusal(Exception):
    """A request cannot be granted, for a reason that the user is shown."""


def required(params: object, name: str) -> str:
    """A text among the parameters of a custom request, which pygls does not check."""
    value = getattr(params, name, None)
    if not isinstance(value, str):
        raise JsonRpcInvalidParams(f"the request needs a `{name}`")
    return value


def document_uri(params: object) -> str:
    # pygls leaves the keys of a custom request as the client spelt them.
    item = getattr(params, "text_document", None) or getattr(params, "textDocument", None)
    return required(item, "uri")
