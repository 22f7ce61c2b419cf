"""Moving an operand's text to another place in a template, where other names are in scope."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ipu_lang.diagnostics import Edit
from ipu_lang.porting.draft import Draft
from ipu_lang.porting.words import (
    as_expression,
    as_word,
    list_items,
    names_in,
    parenthesized,
    sole_name,
)
from ipu_lang.source import Span
from ipu_lang.templates.expansion import Frame

_KEYWORD = re.compile(r"(\w+)\s*=(?!=)\s*(.*)", re.DOTALL)


class Position(NamedTuple):
    """A place in a template, during one call or pass of what surrounds it."""

    span: Span
    frame: Frame | None


class Move(NamedTuple):
    text: str
    start: Position
    end: Position


@dataclass
class Transport:
    draft: Draft
    edits: list[Edit] = field(default_factory=list)
    """Those that add parameters to macros, and arguments to their calls."""

    def carry(self, moves: Sequence[Move], name: str) -> str | None:
        """Find one word for the end that all moves share. If need be, add a parameter `name`."""
        texts = {self.visible(move) for move in moves}
        if len(texts) == 1 and None not in texts:
            return texts.pop()
        end = moves[0].end.span
        file = self.draft.file(end)
        macro = file.tree.macro_at(end.start)
        parameters = macro and parenthesized(macro.opening.span)
        by_call = defaultdict(list)
        for move in moves:
            call = self._call(move.end)
            if call is None or not call.span.text.startswith("{{"):
                return None
            by_call[call.span].append(move._replace(end=call))
        if not parameters:
            return None
        while file.is_local(name, end.start) or name in file.aliases:
            name += "_"
        has_defaults = "=" in parameters.text
        self._append(parameters, f"{name}=none" if has_defaults else name)
        for site, inner in by_call.items():
            word, arguments = self.carry(inner, name), parenthesized(site)
            if word is None or arguments is None:
                return None
            self._append(arguments, f"{name}={as_expression(word)}")
        return as_word(name)

    def visible(self, move: Move) -> str | None:
        """Find a text that prints at the end of a move what its own text printed at the start."""
        text, start, end = move
        if all(self._is_same(name, start, end) for name in names_in(text)):
            return text
        if value := self.draft.file(start.span).value_of(text, start.span.start):
            return value
        call, argument = self._call(start), self._argument(start, sole_name(text))
        return self.visible(Move(argument, call, end)) if call and argument else None

    def _is_same(self, name: str, start: Position, end: Position) -> bool:
        file = self.draft.file(start.span)
        if file is not self.draft.file(end.span):
            return False
        first, second = start.span.start, end.span.start
        if start.frame is end.frame and file.tree.macro_at(first) is file.tree.macro_at(second):
            return not file.rebinds(name, first, second)
        if file.is_local(name, first) or file.is_local(name, second):
            return False
        return not file.rebinds(name, _outermost(start).start, _outermost(end).start)

    def _call(self, inside: Position) -> Position | None:
        """Find the call of the macro around a position."""
        frames = inside.frame.chain() if inside.frame else ()
        frame = next((frame for frame in frames if frame.kind != "loop"), None)
        if frame is None or frame.kind != "macro":
            return None
        return Position(self.draft.written(frame.site), frame.parent)

    def _argument(self, inside: Position, name: str | None) -> str | None:
        """Find the word that the call around a position passes for a parameter."""
        file, call = self.draft.file(inside.span), self._call(inside)
        macro = file.tree.macro_at(inside.span.start)
        if not (name and call and macro) or file.rebinds(name, macro.span.start, inside.span.start):
            return None
        declared, given = parenthesized(macro.opening.span), parenthesized(call.span)
        if not declared or not given:
            return None
        parameters = [item.text.partition("=") for item in list_items(declared)]
        names = [parameter.strip() for parameter, _, _ in parameters]
        values = {n: default.strip() for n, (_, _, default) in zip(names, parameters, strict=True)}
        for position, item in zip(names, list_items(given), strict=False):
            keyword = _KEYWORD.fullmatch(item.text)
            values[keyword[1] if keyword else position] = keyword[2] if keyword else item.text
        return as_word(values[name]) if values.get(name) else None

    def _append(self, items: Span, text: str) -> None:
        earlier = list_items(items)
        end = items.source.span(earlier[-1].end if earlier else items.end)
        has_items = earlier or any(edit.span == end for edit in self.edits)
        self.edits.append(Edit(end, f", {text}" if has_items else text))


def _outermost(position: Position) -> Span:
    frames = position.frame.chain() if position.frame else ()
    calls = [frame.site for frame in frames if frame.kind == "macro"]
    return calls[-1] if calls else position.span
