"""Handlers of the standard requests, which call `ipu_lang.editor`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import get_args

from lsprotocol import types

from ipu_lang.editor import navigation, symbols
from ipu_lang.editor.code_actions import actions
from ipu_lang.editor.code_lens import loop_lenses
from ipu_lang.editor.folding import folds
from ipu_lang.editor.formatting import format_edits
from ipu_lang.editor.hover import hover
from ipu_lang.editor.inlay_hints import HintKind, inlay_hints
from ipu_lang.editor.inline_values import inline_values
from ipu_lang.editor.rename import RenameError, prepare_rename, rename
from ipu_lang.editor.semantic_tokens import Modifier, TokenKind, semantic_tokens
from ipu_lang.formatter import FormatError
from ipu_lsp.diagnostics import lsp_diagnostic
from ipu_lsp.handler_types import (
    TYPING,
    DocumentRequest,
    Handler,
    Notice,
    Refusal,
    RequestContext,
    markup,
)
from ipu_lsp.positions import Positions

APPLY_EDIT = "ipu.applyEdit"

_TOKEN_KINDS, _MODIFIERS = get_args(TokenKind), get_args(Modifier)
_SYMBOL_KINDS = {
    "macro": types.SymbolKind.Function,
    "variable": types.SymbolKind.Variable,
    "label": types.SymbolKind.Key,
}

# ---- Reading


def _hover(request: DocumentRequest, params: types.HoverParams) -> types.Hover | None:
    found = hover(request.document, request.offset(params.position))
    if found is None:
        return None
    contents = markup(found.markdown, request.client.hover_markdown)
    return types.Hover(contents, request.positions.range(found.span))


def _inlay_hints(request: DocumentRequest, params: types.InlayHintParams) -> list[types.InlayHint]:
    kinds = [kind for kind in get_args(HintKind) if request.settings[f"inlayHints.{kind}"]]
    return [
        types.InlayHint(
            request.positions.position(request.document.source, hint.offset),
            hint.label,
            kind=types.InlayHintKind.Parameter
            if hint.kind == "timing"
            else types.InlayHintKind.Type,
            tooltip=markup(hint.tooltip, request.client.hover_markdown) if hint.tooltip else None,
            padding_left=hint.kind != "aliases",
        )
        for hint in inlay_hints(request.document, request.span(params.range), kinds)
    ]


def _inline_values(
    request: DocumentRequest, params: types.InlineValueParams
) -> list[types.InlineValueEvaluatableExpression]:
    within, stop = request.span(params.range), request.span(params.context.stopped_location)
    return [
        types.InlineValueEvaluatableExpression(request.positions.range(span), expression)
        for expression, span in inline_values(request.document, within, stop).items()
    ]


def _code_lenses(request: DocumentRequest, _: object) -> list[types.CodeLens]:
    if not request.settings["codeLens.enabled"]:
        return []
    passes = request.optimized.passes if request.optimized else {}
    command = "ipu.showOptimized" if request.client.is_vs_code else ""
    arguments = [request.positions.uri(request.document.source.path)] if command else None
    return [
        types.CodeLens(
            request.positions.range(lens.span),
            types.Command(lens.title, command, arguments=arguments),
        )
        for lens in loop_lenses(request.document, passes)
    ]


def _folding_ranges(request: DocumentRequest, _: object) -> list[types.FoldingRange]:
    comment = types.FoldingRangeKind.Comment
    return [
        types.FoldingRange(first - 1, last - 1, kind=comment if is_comment else None)
        for first, last, is_comment in folds(request.document)
    ]


def _semantic_tokens(request: DocumentRequest, _: object) -> types.SemanticTokens:
    data: list[int] = []
    last = types.Position(0, 0)
    for span, kind, modifiers in semantic_tokens(request.document):
        here = request.positions.position(span.source, span.start)
        data += (
            here.line - last.line,
            here.character - (last.character if here.line == last.line else 0),
            request.positions.units(span.text),
            _TOKEN_KINDS.index(kind),
            sum(1 << _MODIFIERS.index(modifier) for modifier in modifiers),
        )
        last = here
    return types.SemanticTokens(data)


# ---- Moving about


def _definition(request: DocumentRequest, params: types.DefinitionParams) -> list[types.Location]:
    spans = navigation.definitions(request.document, request.offset(params.position))
    return [request.positions.location(span) for span in spans]


def _references(request: DocumentRequest, params: types.ReferenceParams) -> list[types.Location]:
    offset = request.offset(params.position)
    return [
        request.positions.location(span)
        for span, declares in navigation.references(request.document, offset, request.workspace)
        if params.context.include_declaration or not declares
    ]


def _highlights(
    request: DocumentRequest, params: types.DocumentHighlightParams
) -> list[types.DocumentHighlight]:
    kinds = types.DocumentHighlightKind
    return [
        types.DocumentHighlight(
            request.positions.range(span), kinds.Write if writes else kinds.Read
        )
        for span, writes in navigation.highlights(request.document, request.offset(params.position))
    ]


def _document_symbols(
    request: DocumentRequest, _: object
) -> list[types.DocumentSymbol] | list[types.SymbolInformation]:
    outline = symbols.outline(request.document.tree)
    if request.client.outlines:
        return [_symbol_tree(symbol, request.positions) for symbol in outline]
    return list(_flat_symbols(outline, request.positions))


def _workspace_symbols(
    request: RequestContext, params: types.WorkspaceSymbolParams
) -> list[types.SymbolInformation]:
    positions = request.positions
    # Each buffer with no path needs positions of its own, to tell it from the others.
    groups = [
        ([b.source], replace(positions, buffers=[b]))
        for b in positions.buffers
        if not b.source.path
    ]
    groups.append((list(request.workspace.sources()), positions))
    return [
        symbol
        for sources, own in groups
        for symbol in _flat_symbols(symbols.search(sources, params.query), own)
    ]


def _symbol_tree(symbol: symbols.OutlineSymbol, positions: Positions) -> types.DocumentSymbol:
    return types.DocumentSymbol(
        symbol.name.text,
        _SYMBOL_KINDS[symbol.kind],
        range=positions.range(symbol.extent),
        selection_range=positions.range(symbol.name),
        detail=symbol.detail or None,
        children=[_symbol_tree(child, positions) for child in symbol.children],
    )


def _flat_symbols(
    found: list[symbols.OutlineSymbol], positions: Positions, container: str | None = None
) -> Iterator[types.SymbolInformation]:
    for symbol in found:
        yield types.SymbolInformation(
            location=positions.location(symbol.name),
            name=symbol.name.text,
            kind=_SYMBOL_KINDS[symbol.kind],
            container_name=container,
        )
        yield from _flat_symbols(symbol.children, positions, symbol.name.text)


# ---- Changing the text


def _prepare_rename(request: DocumentRequest, params: types.PrepareRenameParams) -> types.Range:
    try:
        span = prepare_rename(request.document, request.offset(params.position))
    except RenameError as error:
        raise Refusal(f"Cannot rename: {error}") from None
    return request.positions.range(span)


def _rename(request: DocumentRequest, params: types.RenameParams) -> types.WorkspaceEdit:
    offset = request.offset(params.position)
    try:
        edits = rename(request.document, offset, params.new_name, request.workspace)
    except RenameError as error:
        raise Refusal(f"Cannot rename: {error}") from None
    return request.positions.workspace_edit(edits)


def _code_actions(
    request: DocumentRequest, params: types.CodeActionParams
) -> list[types.CodeAction] | list[types.Command]:
    offered, kinds = [], types.CodeActionKind
    for action in actions(request.document, request.span(params.range)):
        found = action.diagnostic
        kind = kinds.QuickFix if found else kinds.RefactorRewrite
        if not params.context.only or kind.value.startswith(tuple(params.context.only)):
            offered.append(
                types.CodeAction(
                    action.fix.title,
                    kind=kind,
                    diagnostics=[lsp_diagnostic(found, request.positions)] if found else None,
                    is_preferred=bool(found and action.fix is found.fix and not action.fix.guess),
                    edit=request.positions.workspace_edit(action.fix.edits),
                )
            )
    if not request.client.action_literals:
        return [
            types.Command(action.title, APPLY_EDIT, arguments=[action.edit]) for action in offered
        ]
    return offered


def _formatting(request: DocumentRequest, _: object) -> list[types.TextEdit]:
    try:
        edits = format_edits(request.document)
    except FormatError as error:
        raise Notice(f"Cannot format this file: {error}") from None
    return [request.positions.text_edit(edit) for edit in edits]


HANDLERS = (
    Handler(types.TEXT_DOCUMENT_HOVER, _hover, patience=TYPING),
    Handler(types.TEXT_DOCUMENT_INLAY_HINT, _inlay_hints),
    Handler(types.TEXT_DOCUMENT_INLINE_VALUE, _inline_values),
    Handler(types.TEXT_DOCUMENT_CODE_LENS, _code_lenses, optimizer="if_ready"),
    Handler(types.TEXT_DOCUMENT_FOLDING_RANGE, _folding_ranges, patience=TYPING),
    Handler(
        types.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL,
        _semantic_tokens,
        types.SemanticTokensLegend(_TOKEN_KINDS, _MODIFIERS),
    ),
    Handler(types.TEXT_DOCUMENT_DEFINITION, _definition, patience=TYPING),
    Handler(types.TEXT_DOCUMENT_REFERENCES, _references),
    Handler(types.TEXT_DOCUMENT_DOCUMENT_HIGHLIGHT, _highlights, patience=TYPING),
    Handler(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL, _document_symbols, patience=TYPING),
    Handler(types.WORKSPACE_SYMBOL, _workspace_symbols, needs_document=False),
    Handler(types.TEXT_DOCUMENT_PREPARE_RENAME, _prepare_rename),
    Handler(types.TEXT_DOCUMENT_RENAME, _rename),
    Handler(
        types.TEXT_DOCUMENT_CODE_ACTION,
        _code_actions,
        types.CodeActionOptions(
            [types.CodeActionKind.QuickFix, types.CodeActionKind.RefactorRewrite]
        ),
    ),
    Handler(types.TEXT_DOCUMENT_FORMATTING, _formatting),
)
