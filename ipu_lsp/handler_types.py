"""The context that a request handler receives, and handler registration."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from ipu_lang.editor.document import Document
from ipu_lang.editor.markup import unmarked
from ipu_lang.editor.optimized_view import OptimizedView
from ipu_lang.editor.workspace import Workspace
from ipu_lang.source import Span
from ipu_lsp.client_support import ClientSupport
from ipu_lsp.positions import Positions

TYPING = 1.0
"""The `patience` of a request that someone is waiting for."""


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
    reads_disk: bool = False
    """Whether it also answers for a file that is not open."""
    optimizer: Literal["unused", "if_ready", "wait"] = "unused"


@dataclass(frozen=True)
class RequestContext:
    workspace: Workspace
    positions: Positions
    client: ClientSupport
    settings: Mapping[str, bool]


@dataclass(frozen=True)
class DocumentRequest(RequestContext):
    document: Document
    optimized: OptimizedView | None = None

    def offset(self, position: types.Position) -> int:
        return self.positions.offset(self.document.source, position)

    def span(self, where: types.Range) -> Span:
        return self.positions.span(self.document.source, where)


class Refusal(Exception):
    """A request cannot be granted, for a reason that the user is shown."""


class Notice(Exception):
    """A request has no edits to give, for a reason that clients would not show as an error."""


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


def markup(text: str, markdown: bool) -> types.MarkupContent:
    if not markdown:
        return types.MarkupContent(types.MarkupKind.PlainText, unmarked(text))
    return types.MarkupContent(types.MarkupKind.Markdown, text)
