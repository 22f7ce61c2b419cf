"""Conversion of paths, lines and columns to and from the client's conventions."""

from __future__ import annotations

from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from ipu_debug.dap.protocol import Arguments, Json
from ipu_debug.errors import DebugError
from ipu_debug.sources.source_map import SourceMap
from ipu_lang.paths import file_key
from ipu_lang.source import Source, Span


class ClientPositions:
    def __init__(self, client: Arguments) -> None:
        """From the arguments of `initialize`."""
        self.first_line = int(client.get("linesStartAt1", True))
        self.first_column = int(client.get("columnsStartAt1", True))
        self._uses_uris = client.get("pathFormat", "path") == "uri"
        self._texts: dict[str, Source] = {}
        """The sources that have no file, by their key, in the order of their references."""
        self._spellings: dict[str, str] = {}
        """The client's own name for each file that it has named."""

    # ---- To the client

    def of_span(self, span: Span, source_map: SourceMap) -> Json:
        return {
            "source": self.of_source(span.source, source_map),
            "line": self.of_line(span.line),
            "column": self.of_column(span.source.line_span(span.line).text[: span.column - 1]),
        }

    def of_source(self, source: Source, source_map: SourceMap) -> Json:
        if path := source_map.path(source):
            return self.of_path(path)
        self._texts.setdefault(key := source_map.key(source), source)
        return {
            "name": source_map.title(source),
            "sourceReference": list(self._texts).index(key) + 1,
        }

    def of_path(self, path: Path) -> Json:
        whole = path.absolute().as_uri() if self._uses_uris else str(path.absolute())
        return {"name": path.name, "path": self._spellings.get(file_key(path), whole)}

    def of_line(self, line: int) -> int:
        return line - 1 + self.first_line

    def of_column(self, text_before: str) -> int:
        return len(text_before.encode("utf-16-le", "surrogatepass")) // 2 + self.first_column

    # ---- From the client

    def line(self, number: int) -> int:
        return number + 1 - self.first_line

    def text_before(self, line: str, column: int) -> str:
        units = line.encode("utf-16-le", "surrogatepass")
        return units[: 2 * max(column - self.first_column, 0)].decode("utf-16-le", "replace")

    def source(self, source: Arguments) -> tuple[str, Path | None]:
        """Its key, and its file if it has one."""
        if reference := source.get("sourceReference", 0):
            return self._key_of(reference), None
        name = source.need("path", str)
        try:
            path = Path(url2pathname(urlparse(name).path) if name.startswith("file:") else name)
            key = file_key(path)
        except ValueError as error:
            raise DebugError(f"`path` is not a valid file path: {error}") from None
        if path.is_absolute():
            self._spellings[key] = name
        return key, path.absolute()

    def text(self, reference: int) -> str:
        return self._texts[self._key_of(reference)].text

    def _key_of(self, reference: int) -> str:
        if not 0 < reference <= len(self._texts):
            raise DebugError(f"there is no source {reference}")
        return list(self._texts)[reference - 1]
