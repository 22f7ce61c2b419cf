"""The server's life cycle, and request dispatch."""

from __future__ import annotations

import asyncio
import logging
import sys
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, BinaryIO

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from ipu_lang.diagnostics import Diagnostic, errors
from ipu_lang.editor.document import Document
from ipu_lang.editor.workspace import is_configuration
from ipu_lang.isa import REVISIONS
from ipu_lang.source import MAX_SIZE
from ipu_lsp import extensions, handlers, typing_handlers
from ipu_lsp.client_support import ClientSupport, capability_of
from ipu_lsp.diagnostics import PublishedDiagnostics
from ipu_lsp.handler_types import (
    DocumentRequest,
    Handler,
    Notice,
    Refusal,
    RequestContext,
    document_uri,
)
from ipu_lsp.optimizer_process import BackgroundOptimizer
from ipu_lsp.positions import OpenBuffer, Positions, path_of
from ipu_lsp.pygls_server import new_server
from ipu_lsp.scheduler import AnalysisResult, OpenFile, Scheduler, in_thread
from ipu_lsp.settings import DEFAULTS, read_settings
from ipu_lsp.views import open_closed

# A thread that renders a slow template holds the interpreter for this long between two steps of
# the event loop, and one message takes a dozen steps.
_SWITCH_SECONDS = 0.001
_REFRESH = {
    "inlay_hint": types.WORKSPACE_INLAY_HINT_REFRESH,
    "code_lens": types.WORKSPACE_CODE_LENS_REFRESH,
    "semantic_tokens": types.WORKSPACE_SEMANTIC_TOKENS_REFRESH,
}


def serve(stdin: BinaryIO, stdout: BinaryIO) -> int:
    """Serve one client until it leaves, and give the exit status that the protocol asks for."""
    logging.basicConfig(format="%(levelname)s: %(message)s", level=logging.ERROR)
    for handler in logging.getLogger().handlers:
        handler.addFilter(_is_unexpected)
    sys.setswitchinterval(_SWITCH_SECONDS)
    session = LspSession()
    session.server.start_io(stdin, stdout)
    return 0 if session.was_shut_down else 1


def _is_unexpected(record: logging.LogRecord) -> bool:
    """pygls logs a traceback for each request that is refused, or that an edit has overtaken."""
    return not (record.exc_info and isinstance(record.exc_info[1], JsonRpcException))


class LspSession:
    def __init__(self) -> None:
        self.server = new_server()
        self.scheduler = Scheduler(self._analysed, self._post, self._view_changed)
        self.optimizer = BackgroundOptimizer(lambda: self._ask_again(["code_lens"]))
        self.board = PublishedDiagnostics()
        self.settings = dict(DEFAULTS)
        self.client: ClientSupport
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
        for handler in (*handlers.HANDLERS, *typing_handlers.HANDLERS, *extensions.HANDLERS):
            self.server.feature(handler.method, handler.options)(self._answerer(handler))
        self.server.command(handlers.APPLY_EDIT)(_apply_edit)

    # ---- Notifications

    def _initialize(self, params: types.InitializeParams) -> None:
        self.settings |= read_settings(params.initialization_options)
        self.client = ClientSupport.of(params)
        if not self.client.action_literals:  # then the protocol allows only `true` here
            del self.server.protocol.fm.feature_options[types.TEXT_DOCUMENT_CODE_ACTION]
        self._find_roots(params)

    def _initialized(self, _: object) -> None:
        self._keep(asyncio.ensure_future(self.scheduler.watch_disk()))
        self._pull_settings()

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
        self.optimizer.forget(params.text_document.uri)
        self._publish(self.board.post(params.text_document.uri, [], self._positions()))

    def _files_changed(self, params: types.DidChangeWatchedFilesParams) -> None:
        self.scheduler.touched(path_of(change.uri) for change in params.changes)

    def _configured(self, params: types.DidChangeConfigurationParams) -> None:
        if params.settings:
            self._apply(params.settings)
        else:
            self._pull_settings()

    def _pull_settings(self) -> None:
        def received(sections: Iterable[object]) -> None:
            for given in sections or ():
                self._apply(given)

        if self._can("workspace.configuration"):
            section = types.ConfigurationParams([types.ConfigurationItem(section="ipu")])
            self.server.workspace_configuration(section, received)

    def _apply(self, given: object) -> None:
        before, self.settings = self.settings, self.settings | read_settings(given)
        if self.settings != before:
            self._ask_again()

    # ---- Results

    def _analysed(self, result: AnalysisResult, edited: bool) -> None:
        if result.document:
            self._send_status(result.buffer.uri, result.document)
        self._post(result.buffer, result.diagnostics)
        if not edited:
            self._ask_again()

    def _send_status(self, uri: str, document: Document) -> None:
        status = {
            "uri": uri,
            "isa": document.revision.name,
            "reason": document.analysis.revision_reason,
            "bundles": len(document.listing.bundles),
            "revisions": sorted(REVISIONS),
        }
        if document.is_included:
            status["program"] = self._positions().uri(document.analysis.source.path)
        self.server.protocol.notify("ipu/status", status)

    def _view_changed(self, uri: str) -> None:
        async def announce() -> None:
            workspace = self.scheduler.workspace()
            document = await in_thread(open_closed, uri, workspace)
            if document is None:  # it may come back, as when a branch is checked out
                self.scheduler.views.shown[uri] = workspace
            elif uri not in self.scheduler.files:
                self._send_status(uri, document)

        self._keep(asyncio.ensure_future(announce()))

    def _post(self, buffer: OpenBuffer, found: list[Diagnostic]) -> None:
        self._publish(self.board.post(buffer.uri, found, self._positions(buffer)))

    def _publish(self, uris: list[str]) -> None:
        """What a file found before its latest change is left out, and that file waits its turn."""
        files = self.scheduler.files
        current = [uri for uri, file in files.items() if file.is_reported]
        for uri in uris:
            if uri in current or uri not in files:
                number = files[uri].buffer.version if uri in files else None
                params = types.PublishDiagnosticsParams(
                    uri, self.board.shown_in(uri, current), number
                )
                self.server.text_document_publish_diagnostics(params)

    def _ask_again(self, features: Iterable[str] = _REFRESH) -> None:
        """A client does so by itself only after a change to the file that it shows."""
        for feature in features:
            if self._can(f"workspace.{feature}.refresh_support"):
                self.server.protocol.send_request(_REFRESH[feature])

    # ---- Requests

    def _answerer(self, handler: Handler) -> Callable[[Any], Awaitable[object]]:
        async def answer(params: Any) -> object:
            try:
                return await self._answer(handler, params)
            except Refusal as refusal:
                raise JsonRpcException(str(refusal), types.LSPErrorCodes.RequestFailed) from None
            except Notice as notice:
                message = types.ShowMessageParams(types.MessageType.Warning, str(notice))
                self.server.window_show_message(message)
                return []

        return answer

    async def _answer(self, handler: Handler, params: Any) -> object:
        workspace = self.scheduler.workspace()
        if not handler.needs_document:
            request = RequestContext(workspace, self._positions(), self.client, self.settings)
            return await in_thread(handler.answer, request, params)
        uri = document_uri(params)
        file = self.scheduler.files.get(uri)
        if handler.reads_disk:
            self.scheduler.views.shown[uri] = workspace
        if file is None:
            document = await in_thread(open_closed, uri, workspace) if handler.reads_disk else None
            positions = self._positions()
        elif is_configuration(file.buffer.source) or len(file.buffer.source.text) > MAX_SIZE:
            return None  # a diagnostic names the limit
        else:
            buffer, document = await self._document(file, handler)
            workspace, positions = self.scheduler.workspace(), self._positions(buffer)
        if document is None:
            return None
        optimized = None
        if handler.optimizer == "wait":
            optimized = await self.optimizer.wait(uri, document.analysis, workspace)
        elif handler.optimizer == "if_ready" and self._shows_loops(document):
            optimized = self.optimizer.if_ready(uri, document.analysis, workspace)
        context = (workspace, positions, self.client, self.settings)
        return await in_thread(
            handler.answer, DocumentRequest(*context, document, optimized), params
        )

    def _shows_loops(self, document: Document) -> bool:
        is_wanted = self.settings["codeLens.enabled"] and not errors(document.analysis.diagnostics)
        return is_wanted and bool(document.flow.loops)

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

    def _can(self, capability: str) -> bool:
        return bool(capability_of(self.server.client_capabilities, capability))

    def _keep(self, task: asyncio.Future[Any]) -> None:
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


def _apply_edit(ls: LanguageServer, edit: types.WorkspaceEdit) -> None:
    """Carry out a code action for a client that takes only commands."""
    ls.workspace_apply_edit(types.ApplyWorkspaceEditParams(edit))


def _as_function(method: Callable[[Any], None]) -> Callable[[Any], None]:
    """pygls sets attributes on a handler, which a bound method cannot take."""
    return lambda params: method(params)
