"""The files that the client shows a generated view of, which may outlast the file's own tab."""

from __future__ import annotations

from collections.abc import Collection

from ipu_lang.editor.document import Document
from ipu_lang.editor.workspace import Workspace, is_configuration
from ipu_lang.paths import file_key
from ipu_lsp.positions import path_of


class Views:
    """A view is told once that it is stale. Asking for it again renews that, so none is closed."""

    def __init__(self) -> None:
        self.shown: dict[str, Workspace] = {}
        """By the file's URI, the workspace in which its view was made."""

    def take_stale(self, changed: Collection[str], open_uris: Collection[str]) -> list[str]:
        """Forget and list the closed files that depend on some of these `file_key`s."""
        stale = [
            uri
            for uri, workspace in self.shown.items()
            if uri not in open_uris and not _inputs(uri, workspace).isdisjoint(changed)
        ]
        for uri in stale:
            del self.shown[uri]
        return stale


def open_closed(uri: str, workspace: Workspace) -> Document | None:
    """Analyse a program as it is on disk."""
    path = path_of(uri)
    try:
        source = workspace.read(path) if path else None
    except OSError:
        return None
    return workspace.open(source) if source and not is_configuration(source) else None


def _inputs(uri: str, workspace: Workspace) -> set[str]:
    path = path_of(uri)
    return {*workspace.consulted.copy(), *([file_key(path)] if path else [])}
