"""A small synchronous client of a real `ipu lsp` process."""

import json
import os
import queue
import subprocess
import sys
import threading

TIMEOUT = 300 if sys.platform == "win32" else 60  # Wine starts slowly on a busy machine

MARKDOWN = {"documentationFormat": ["markdown", "plaintext"]}
CAPABILITIES = {
    "workspace": {
        "configuration": True,
        "inlayHint": {"refreshSupport": True},
        "codeLens": {"refreshSupport": True},
    },
    "textDocument": {
        "codeAction": {"codeActionLiteralSupport": {"codeActionKind": {"valueSet": ["quickfix"]}}},
        "completion": {"completionItem": {"snippetSupport": True, **MARKDOWN}},
        "documentSymbol": {"hierarchicalDocumentSymbolSupport": True},
        "rename": {"prepareSupport": True},
        "signatureHelp": {
            "signatureInformation": {
                "parameterInformation": {"labelOffsetSupport": True},
                **MARKDOWN,
            }
        },
    },
}


class ServerError(Exception):
    def __init__(self, error):
        super().__init__(error["message"])
        self.code = error["code"]


class Client:
    def __init__(
        self,
        encoding="utf-16",
        root=None,
        options=None,
        capabilities=CAPABILITIES,
        name="tests",
        settings=None,
    ):
        """With no `name`, the test must send `initialize` itself."""
        self.encoding = encoding
        self.settings = settings or {}
        """What `workspace/configuration` is answered with."""
        self.texts, self.versions = {}, {}
        self.heard = []
        """What the server has sent unasked, and no test has taken yet."""
        self._responses, self._count, self._incoming = {}, 0, queue.Queue()
        self.process = subprocess.Popen(
            [sys.executable, "-m", "ipu_lang", "lsp", "--stdio"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={name: value for name, value in os.environ.items() if name != "IPU_ISA"},
        )
        threading.Thread(target=self._read, daemon=True).start()
        if name is None:
            return
        self.capabilities = self.request(
            "initialize",
            processId=None,
            clientInfo={"name": name},
            rootUri=root and root.as_uri(),
            initializationOptions=options,
            capabilities={**capabilities, "general": {"positionEncodings": [encoding]}},
        )["capabilities"]
        self.notify("initialized")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.stdin.close()
        try:
            self.process.wait(TIMEOUT)
        finally:
            self.process.kill()

    # ---- Messages

    def notify(self, method, /, **params):
        self.send({"method": method, "params": params})

    def request(self, method, /, **params):
        return self.response(self.begin(method, **params))

    def begin(self, method, /, **params):
        self._count += 1
        self.send({"id": self._count, "method": method, "params": params or None})
        return self._count

    def response(self, number):
        while number not in self._responses:
            self._receive()
        response = self._responses.pop(number)
        if "error" in response:
            raise ServerError(response["error"])
        return response["result"]

    def wait_for(self, method, wanted=lambda params: True):
        """The parameters of the first such message, which is taken with those like it before it."""
        while True:
            for index, message in enumerate(self.heard):
                if message["method"] == method and wanted(message.get("params")):
                    return self.heard.pop(index).get("params")
            self._receive()

    def send(self, message):
        self.send_body(json.dumps({"jsonrpc": "2.0", **message}).encode())

    def send_body(self, body):
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def _receive(self):
        message = self._incoming.get(timeout=TIMEOUT)
        assert message, "the server has ended"
        if "method" not in message:
            self._responses[message["id"]] = message
            return
        self.heard.append(message)
        if "id" in message:
            asks = message["method"] == "workspace/configuration"
            self.send({"id": message["id"], "result": [self.settings] if asks else None})

    def _read(self):
        with self.process.stdout as stream:
            while header := stream.readline():
                length = int(header.partition(b":")[2])
                while stream.readline().strip():
                    pass
                self._incoming.put(json.loads(stream.read(length)))
        self._incoming.put(None)

    # ---- Documents

    def write(self, uri, text):
        """Open a document, or replace its text."""
        self.versions[uri] = version = self.versions.get(uri, 0) + 1
        item = {"uri": uri, "version": version}
        if uri in self.texts:
            self.notify(
                "textDocument/didChange", textDocument=item, contentChanges=[{"text": text}]
            )
        else:
            item |= {"languageId": "ipu", "text": text}
            self.notify("textDocument/didOpen", textDocument=item)
        self.texts[uri] = text

    def close(self, uri):
        del self.texts[uri]
        self.notify("textDocument/didClose", textDocument={"uri": uri})

    def edit(self, uri, text):
        """Write a document, and give its diagnostics."""
        self.heard.clear()
        self.write(uri, text)
        return self.diagnostics(uri)

    def diagnostics(self, uri, wanted=lambda found: True):
        """The first to be published for the current text that are as wanted."""
        version = self.versions[uri] if uri in self.texts else None
        return self.wait_for(
            "textDocument/publishDiagnostics",
            lambda p: p["uri"] == uri and p.get("version") == version and wanted(p["diagnostics"]),
        )["diagnostics"]

    def ask(self, method, uri, at=None, **params):
        """A request about a document, at the start of the last occurrence of the text `at`."""
        if at is not None:
            params["position"] = self.position(uri, self.texts[uri].rindex(at))
        method = method if method.startswith("ipu/") else f"textDocument/{method}"
        return self.request(method, textDocument={"uri": uri}, **params)

    def position(self, uri, offset):
        lines = self.texts[uri][:offset].split("\n")
        return {"line": len(lines) - 1, "character": self._units(lines[-1])}

    def whole(self, uri):
        return {"start": self.position(uri, 0), "end": self.position(uri, len(self.texts[uri]))}

    def offset(self, uri, position):
        lines = self.texts[uri].split("\n")
        line = lines[position["line"]]
        ends = [self._units(line[:end]) for end in range(len(line) + 1)]
        return sum(len(above) + 1 for above in lines[: position["line"]]) + ends.index(
            position["character"]
        )

    def text_in(self, uri, where):
        return self.texts[uri][self.offset(uri, where["start"]) : self.offset(uri, where["end"])]

    def applied(self, uri, edits):
        text = self.texts[uri]
        for edit in sorted(edits, key=lambda e: -self.offset(uri, e["range"]["start"])):
            start, end = (self.offset(uri, edit["range"][side]) for side in ("start", "end"))
            text = text[:start] + edit["newText"] + text[end:]
        return text

    def _units(self, text):
        return (
            len(text.encode()) if self.encoding == "utf-8" else len(text.encode("utf-16-le")) // 2
        )
