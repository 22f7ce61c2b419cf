"""Handlers of completion and signature help."""

from __future__ import annotations

from lsprotocol import types

from ipu_lang.editor.completion import Completion, NextOperand, complete
from ipu_lang.editor.markup import unmarked
from ipu_lang.editor.signature_help import signature
from ipu_lsp.handler_types import (
    TYPING,
    DocumentRequest,
    Handler,
    markup,
)

_COMPLETION_KINDS = {
    "instruction": types.CompletionItemKind.Keyword,
    "register": types.CompletionItemKind.Field,
    "keyword": types.CompletionItemKind.EnumMember,
    "label": types.CompletionItemKind.Reference,
    "variable": types.CompletionItemKind.Variable,
    "macro": types.CompletionItemKind.Function,
    "module": types.CompletionItemKind.Module,
}
_SHOW_SIGNATURE = types.Command("Show the signature", "editor.action.triggerParameterHints")
_NEXT_TAB_STOP = types.Command("Go to the next operand", "jumpToNextSnippetPlaceholder")


def _completion(request: DocumentRequest, params: types.CompletionParams) -> types.CompletionList:
    found = complete(request.document, request.offset(params.position))
    replaced, items = request.positions.range(found.replaced), []
    for rank, item in enumerate(found.items):
        snippet = item.snippet if request.client.snippets else ""
        gap, command = (
            _after_accepting(item, found.next_operand) if request.client.is_vs_code else ("", None)
        )
        items.append(
            types.CompletionItem(
                item.label,
                kind=_COMPLETION_KINDS[item.kind],
                detail=item.detail or None,
                label_details=types.CompletionItemLabelDetails(description=item.detail)
                if item.detail
                else None,
                documentation=_documentation(item.documentation, request.client.completion_markdown)
                if item.documentation
                else None,
                sort_text=f"{rank:05}",
                insert_text_format=types.InsertTextFormat.Snippet if snippet else None,
                text_edit=types.TextEdit(replaced, (snippet or item.text or item.label) + gap),
                command=command,
            )
        )
    return types.CompletionList(is_incomplete=False, items=items)


def _after_accepting(
    item: Completion, next_operand: NextOperand
) -> tuple[str, types.Command | None]:
    """Tab both accepts an item and moves between operands, so accepting has to move on too."""
    if next_operand == "written":
        return "", _NEXT_TAB_STOP
    if next_operand == "missing":
        return " ", _SHOW_SIGNATURE
    return "", _SHOW_SIGNATURE if "${1" in item.snippet else None


def _signature_help(
    request: DocumentRequest, params: types.SignatureHelpParams
) -> types.SignatureHelp | None:
    found = signature(request.document, request.offset(params.position))
    if found is None:
        return None
    units, markdown = request.positions.units, request.client.signature_markdown
    parameters = [
        types.ParameterInformation(
            (units(found.label[:start]), units(found.label[:end]))
            if request.client.label_offsets
            else found.label[start:end],
            _documentation(documentation, markdown),
        )
        for start, end, documentation in found.parameters
    ]
    # lsprotocol would send a null here, which means "none" and overrides the outer value.
    only = types.SignatureInformation(
        found.label, _documentation(found.documentation, markdown), parameters, found.active
    )
    return types.SignatureHelp([only], active_signature=0, active_parameter=found.active)


def _documentation(text: str, markdown: bool) -> types.MarkupContent | str:
    return markup(text, markdown) if markdown else unmarked(text)


HANDLERS = (
    Handler(
        types.TEXT_DOCUMENT_COMPLETION,
        _completion,
        types.CompletionOptions(trigger_characters=[".", "{", "|"]),
        patience=TYPING,
    ),
    Handler(
        types.TEXT_DOCUMENT_SIGNATURE_HELP,
        _signature_help,
        types.SignatureHelpOptions(trigger_characters=[" ", "(", ","]),
        patience=TYPING,
    ),
)
