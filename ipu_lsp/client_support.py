"""What the client can show and do, as its `initialize` request says."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from lsprotocol import types

_VS_CODE_FAMILY = re.compile("code|codium|cursor|windsurf", re.IGNORECASE)


@dataclass(frozen=True)
class ClientSupport:
    snippets: bool
    outlines: bool
    """Whether it takes symbols as a tree."""
    label_offsets: bool
    """Whether it takes a parameter as a place in its signature, and not only as a text."""
    action_literals: bool
    """Whether it takes a code action with an edit, and not only a command."""
    hover_markdown: bool
    """False only if it lists the formats of a hover, and leaves this one out."""
    completion_markdown: bool
    signature_markdown: bool
    is_vs_code: bool
    """Whether it has VS Code's commands. No capability lists a client's commands."""

    @classmethod
    def of(cls, params: types.InitializeParams) -> ClientSupport:
        def can(name: str) -> bool:
            return bool(capability_of(params.capabilities, f"text_document.{name}"))

        def takes_markdown(name: str) -> bool:
            formats = capability_of(params.capabilities, f"text_document.{name}")
            return types.MarkupKind.Markdown in (formats or ())

        item, signature = "completion.completion_item", "signature_help.signature_information"
        name = params.client_info.name if params.client_info else ""
        return cls(
            snippets=can(f"{item}.snippet_support"),
            outlines=can("document_symbol.hierarchical_document_symbol_support"),
            label_offsets=can(f"{signature}.parameter_information.label_offset_support"),
            action_literals=can("code_action.code_action_literal_support"),
            hover_markdown=takes_markdown("hover.content_format")
            or not can("hover.content_format"),
            completion_markdown=takes_markdown(f"{item}.documentation_format"),
            signature_markdown=takes_markdown(f"{signature}.documentation_format"),
            is_vs_code=_VS_CODE_FAMILY.search(name) is not None,
        )


def capability_of(capabilities: types.ClientCapabilities, dotted_name: str) -> Any:
    found: object = capabilities
    for name in dotted_name.split("."):
        found = getattr(found, name, None)
    return found
