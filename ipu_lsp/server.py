"""The server's life cycle, and request dispatch."""

from __future__ import annotations

import asyncio
import gc
import logging
import sys
from collections.abc import Awaitable, Callable
from typing import Any, BinaryIO

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from ipu_lang.editor.document import Document
from ipu_lang.editor.workspace import is_configuration
from ipu_lang.isa import REVISIONS
from ipu_lang.source import MAX_SIZE
from ipu_lsp import extensions, handlers
from ipu_lsp.diagnostics import PublishedDiagnostics
from ipu_lsp.handler_types import (
    ClientSupport,
    DocumentRequest,
    Handler,
    Refusal,
    RequestContext,
    document_uri,
)
from ipu_lsp.positions import OpenBuffer, Positions, path_of
from ipu_lsp.pygls_server import new_server
from ipu_lsp.scheduler import AnalysisResult, OpenFile, Scheduler, in_thread
from ipu_lsp.settings import DEFAULTS, read_settings

# A thread that renders a slow template holds the interpreter for this long between two steps of
# the event loop, and one message takes a dozen steps.
_SWITCH_SECONDS = 0.001
# By default, looking for cycles among an analysis's small objects is half the cost of an edit.
_COLLECTIONS = (20_000, 3, 3)


def serve(stdin: BinaryIO, stdout: BinaryIO) -> int:
    """Serve one client until it leaves, and give the exit status that the protocol asks for."""
    logging.basicConfig(format="%(levelname)s: %(message)s", level=logging.ERROR)
    for handler in logging.getLogger().handlers:
        handler.addFilter(_is_unexpected)
    sys.setswitchinterval(_SWITCH_SECONDS)
    session = LspSession()
    gc.freeze()
    gc.set_threshold(*_COLLECTIONS)
    session.server.start_io(stdin, stdout)
    return 0 if session.was_shut_down else 1


def _is_unexpected(record: logging.LogRecord) -> bool:
    """pygls logs a traceback for each request that is refused, or that an edit has overtaken."""
    return not (record.exc_info and isinstance(record.exc_info[1], JsonRpcException))


class LspSession:
    def __init__(self) -> None:
        self.server = new_server()
        self.scheduler = Scheduler(self._analysed)
        self.board = PublishedDiagnostics()
        self.settings = dict(DEFAULTS)
        self.was_shut_down = False
        self._tasks: set[asyncio.Future[Any]] = set()
        notifications: dict[str, Callable[[Any], None]] = {
            types.INITIALIZE: self._initialize,
            types.INITIALIZED: self._initialized,
            types.SHUTDOWN: self._shut_down,
            types.TEXT_DOCUMENT_DID_OPEN: self._opened,
            types.TEXT_DOCUMENT_DID_CHANGE: self._changed,
            types.TEXT_DOCUMENT_DID_SAVE: self._saved,
            types.TEXT_DOCUMENT_DID_CLOSE: self._closed,
            types.WORKSPACE_DID_CHANGE_CONFIGURATION: self._configured,
            types.WORKSPACE_DID_CHANGE_WATCHED_FILES: self._files_changed,
            types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS: self._find_roots,
        }
        for method, receive in notifications.items():
            self.server.feature(method)(_as_function(receive))
        for handler in (*handlers.HANDLERS, *extensions.HANDLERS):
            self.server.feature(handler.method, handler.options)(self._answerer(handler))

    # ---- Notifications

    def _initialize(self, params: types.InitializeParams) -> None:
        self.settings |= read_settings(params.initialization_options)
        self._find_roots(params)

    def _initialized(self, _: object) -> None:
        self._keep(asyncio.ensure_future(self.scheduler.watch_disk()))

    def _shut_down(self, _: object) -> None:
        self.was_shut_down = True

    def _find_roots(self, _: object) -> None:
        workspace = self.server.workspace
        uris = [folder.uri for folder in workspace.folders.values()] or [workspace.root_uri]
        self.scheduler.roots = [path for uri in uris if uri and (path := path_of(uri))]

    def _opened(self, params: types.DidOpenTextDocumentParams) -> None:
        item = params.text_document
        self.scheduler.update(OpenBuffer.of(item.uri, item.version, item.text))

    def _changed(self, params: types.DidChangeTextDocumentParams) -> None:
        item = params.text_document
        file = self.scheduler.files.get(item.uri)
        buffer = file.buffer if file else OpenBuffer.of(item.uri, item.version, "")
        for change in params.content_changes:
            text = change.text
            # We ask for whole texts, but a part must never be taken for one.
            if isinstance(change, types.TextDocumentContentChangePartial):
                text = self._positions(buffer).spliced(buffer, change.range, text)
            buffer = OpenBuffer.of(item.uri, item.version, text)
        if params.content_changes:
            self.scheduler.update(buffer)

    def _saved(self, params: types.DidSaveTextDocumentParams) -> None:
        self.scheduler.touched([path_of(params.text_document.uri)])

    def _closed(self, params: types.DidCloseTextDocumentParams) -> None:
        self.scheduler.close(params.text_document.uri)
        self._publish(self.board.post(params.text_document.uri, [], self._positions()))

    def _files_changed(self, params: types.DidChangeWatchedFilesParams) -> None:
        self.scheduler.touched(path_of(change.uri) for change in params.changes)

    def _configured(self, params: types.DidChangeConfigurationParams) -> None:
        if params.settings is None and self._can("workspace.configuration"):
            self._keep(asyncio.ensure_future(self._pull_settings()))
        else:
            self._apply(params.settings)

    async def _pull_settings(self) -> None:
        section = types.ConfigurationParams([types.ConfigurationItem(section="ipu")])
        for given in await self.server.workspace_configuration_async(section):
            self._apply(given)

    def _apply(self, given: object) -> None:
        before, self.settings = self.settings, self.settings | read_settings(given)
        if self.settings != before:
            self._ask_again()

    # ---- Results

    def _analysed(self, result: AnalysisResult, edited: bool) -> None:
        uri = result.buffer.uri
        if document := result.document:
            status = {
                "uri": uri,
                "isa": document.revision.name,
                "reason": document.analysis.revision_reason,
                "bundles": len(document.listing.bundles),
                "revisions": sorted(REVISIONS),
            }
            self.server.protocol.notify("ipu/status", status)
        self._publish(self.board.post(uri, result.diagnostics, self._positions(result.buffer)))
        if not edited:
            self._ask_again()

    def _publish(self, uris: list[str]) -> None:
        """What a file found before its latest change is left out, and that file waits its turn."""
        files = self.scheduler.files
        current = [uri for uri, file in files.items() if file.outcome.done()]
        for uri in uris:
            if uri in current or uri not in files:
                number = files[uri].buffer.version if uri in files else None
                params = types.PublishDiagnosticsParams(
                    uri, self.board.shown_in(uri, current), number
                )
                self.server.text_document_publish_diagnostics(params)

    def _ask_again(self) -> None:
        """A client does so by itself only after a change to the file that it shows."""
        for feature, method in (
            ("inlay_hint", types.WORKSPACE_INLAY_HINT_REFRESH),
            ("code_lens", types.WORKSPACE_CODE_LENS_REFRESH),
            ("semantic_tokens", types.WORKSPACE_SEMANTIC_TOKENS_REFRESH),
        ):
            if self._can(f"workspace.{feature}.refresh_support"):
                self.server.protocol.send_request(method)

    # ---- Requests

    def _answerer(self, handler: Handler) -> Callable[[Any], Awaitable[object]]:
        async def answer(params: Any) -> object:
            try:
                return await self._answer(handler, params)
            except Refusal as refusal:
                raise JsonRpcException(str(refusal), types.LSPErrorCodes.RequestFailed) from None

        return answer

    async def _answer(self, handler: Handler, params: Any) -> object:
        if not handler.needs_document:
            request = RequestContext(self.scheduler.workspace(), self._positions(), self._client())
            return await in_thread(handler.answer, request, params)
        file = self.scheduler.files.get(document_uri(params))
        if file is None or is_configuration(file.buffer.source):
            return None
        if len(file.buffer.source.text) > MAX_SIZE:
            return None  # its diagnostic says why
        buffer, document = await self._document(file, handler)
        if document is None:
            return None
        context = (self.scheduler.workspace(), self._positions(buffer), self._client())
        return await in_thread(handler.answer, DocumentRequest(*context, document), params)

    async def _document(
        self, file: OpenFile, handler: Handler
    ) -> tuple[OpenBuffer, Document | None]:
        """The text that a request is about: analysed, or else sketched for one that cannot wait."""
        while True:
            buffer, outcome = file.buffer, file.outcome
            await asyncio.wait([outcome], timeout=handler.patience)
            if outcome.done() and (result := outcome.result()):
                return buffer, result.document
            if handler.patience is not None:
                sketch = self.scheduler.workspace().sketch
                return buffer, await in_thread(sketch, buffer.source, file.document)
            if not handler.follows_changes or file.buffer is buffer:
                raise JsonRpcException("the text has changed", types.LSPErrorCodes.ContentModified)

    def _positions(self, *about: OpenBuffer) -> Positions:
        buffers = [*(file.buffer for file in self.scheduler.files.values()), *about]
        encoding = self.server.workspace.position_encoding or "utf-16"
        return Positions(types.PositionEncodingKind(encoding).value, buffers)

    def _client(self) -> ClientSupport:
        formats = self._capability("text_document.hover.content_format")
        return ClientSupport(
            self.settings,
            snippets=self._can("text_document.completion.completion_item.snippet_support"),
            outlines=self._can(
                "text_document.document_symbol.hierarchical_document_symbol_support"
            ),
            label_offsets=self._can(
                "text_document.signature_help.signature_information"
                ".parameter_information.label_offset_support"
            ),
            markdown=not formats or types.MarkupKind.Markdown in formats,
        )

    def _can(self, capability: str) -> bool:
        return bool(self._capability(capability))

    def _capability(self, capability: str) -> Any:
        found: object = self.server.client_capabilities
        for name in capability.split("."):
            found = getattr(found, name, None)
        return found

    def _keep(self, task: asyncio.Future[Any]) -> None:
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


def _as_function(method: Callable[[Any], None]) -> Callable[[Any], None]:
    """pygls sets attributes on a handler, which a bound method cannot take."""
    return lambda params: method(params)
