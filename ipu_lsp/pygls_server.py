"""The pygls server, configured to leave document handling to us."""

from __future__ import annotations

from enum import Enum
from importlib.metadata import version
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidRequest
from pygls.lsp.server import LanguageServer
from pygls.protocol import JsonRPCRequestMessage, LanguageServerProtocol, default_converter

_SYNCHRONISATION = (
    types.TEXT_DOCUMENT_DID_OPEN,
    types.TEXT_DOCUMENT_DID_CHANGE,
    types.TEXT_DOCUMENT_DID_CLOSE,
)


def new_server() -> LanguageServer:
    server = LanguageServer(
        "ipu",
        version("ipu-tools"),
        types.TextDocumentSyncKind.Full,
        protocol_cls=_Protocol,
        converter_factory=_converter,
    )
    # pygls's own handlers keep a future for every edit, for ever, and a second copy of the text.
    for method in _SYNCHRONISATION:
        del server.protocol.fm.builtin_features[method]
    return server


def _converter() -> Any:
    converter = default_converter()  # type: ignore[no-untyped-call]
    for kind in vars(types).values():
        if isinstance(kind, type) and issubclass(kind, Enum):
            converter.register_structure_hook(kind, _member_or_value)
    return converter


def _member_or_value(value: object, kind: type[Enum]) -> object:
    """A later version of the protocol may add a value to any enumeration."""
    try:
        return kind(value)
    except ValueError:
        return value


class _Protocol(LanguageServerProtocol):
    def structure_message(self, data: dict[str, Any]) -> Any:
        try:
            return super().structure_message(data)
        except JsonRpcException:
            if "id" not in data or "method" not in data:
                raise
            # pygls would drop it. Without parameters, its handler refuses it.
            return JsonRPCRequestMessage(data["id"], data["method"], data["jsonrpc"], None)

    def handle_message(self, message: Any) -> None:
        method = getattr(message, "method", None)
        refusal = self._out_of_turn(method) if method else None
        if refusal is None:
            super().handle_message(message)
        elif hasattr(message, "id"):
            self._send_response(message.id, error=refusal.to_response_error())

    def _out_of_turn(self, method: str) -> JsonRpcException | None:
        is_initialized = hasattr(self, "server_capabilities")
        if method == types.EXIT:
            return None
        if self._shutdown:
            return JsonRpcInvalidRequest("the server has been shut down")
        if method == types.INITIALIZE:
            return JsonRpcInvalidRequest("the server is initialized") if is_initialized else None
        if not is_initialized:
            code = types.ErrorCodes.ServerNotInitialized
            return JsonRpcException("send `initialize` first", code)
        return None
