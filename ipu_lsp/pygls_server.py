"""The pygls server, configured to leave document handling to us."""

from __future__ import annotations

from importlib.metadata import version
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidRequest
from pygls.lsp.server import LanguageServer
from pygls.protocol import JsonRPCRequestMessage, LanguageServerProtocol

_SYNCHRONISATION = (
    types.TEXT_DOCUMENT_DID_OPEN,
    types.TEXT_DOCUMENT_DID_CHANGE,
    types.TEXT_DOCUMENT_DID_CLOSE,
)


def new_server() -> LanguageServer:
    server = LanguageServer(
        "ipu", version("ipu-tools"), types.TextDocumentSyncKind.Full, protocol_cls=_Protocol
    )
    # pygls's own handlers keep a future for every edit, for ever, and a second copy of the text.
    for method in _SYNCHRONISATION:
        del server.protocol.fm.builtin_features[method]
    return server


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
        if self._shutdown and hasattr(message, "id") and hasattr(message, "method"):
            refusal = JsonRpcInvalidRequest("the server has been shut down")
            self._send_response(message.id, error=refusal.to_response_error())
        else:
            super().handle_message(message)
