"""Instructions as they stand in the source, before Jinja.

The assembler sees only what a template renders. An editor must also answer inside a macro that
nothing calls yet, in a branch that is not taken, and on a line that has no `;` so far.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field

from ipu_lang.isa import Revision
from ipu_lang.isa.operands import Operand
from ipu_lang.isa.revision import Instruction
from ipu_lang.source import Span
from ipu_lang.source_tree.tags import Tag, Tags

# Each tag is overwritten with one of these, or with blanks, so that offsets stay as they are.
_BREAK, _PRINTED, _CALLED = "\1", "\2", "\3"
_BREAKING = frozenset({"macro", "endmacro", "call", "endcall", "elif", "else", "include"})
_TOKEN = re.compile(
    r"(?P<comment>(?:#|//)[^\n]*)|(?P<bundle_end>;;|\x01+)|(?P<separator>;)"
    r"|(?P<word>[^\s;:,#/\x01]+)(?P<label>[ \t]*:)?"
)


@dataclass(eq=False)
class SourceInstruction:
    """An instruction as written. Any of its words may be, or hold, a `{{ }}`."""

    mnemonic: Span
    instruction: Instruction | None
    operands: list[Span] = field(default_factory=list)
    separator: int | None = None
    """Where the `;` or `;;` after it stands."""

    @property
    def end(self) -> int:
        return (self.operands[-1] if self.operands else self.mnemonic).end

    def operand(self, index: int) -> Operand | None:
        operands = self.instruction.operands if self.instruction else ()
        return operands[index] if index < len(operands) else None

    def typed_operands(self) -> Iterator[tuple[Span, Operand]]:
        return zip(
            self.operands, self.instruction.operands if self.instruction else (), strict=False
        )


class SourceInstructions:
    def __init__(self, tags: Tags, revision: Revision | None = None) -> None:
        """Labels and comments are the same in every revision, and need none."""
        self.source = tags.source
        self._lookup = revision.lookup if revision else lambda _: ()
        self.phrases: list[SourceInstruction] = []
        self.labels: list[Span] = []
        self.comments: list[Span] = []
        self._bundle_ends: list[int] = []
        self._scan(_masked(tags))

    def in_comment(self, offset: int) -> bool:
        return any(comment.start < offset <= comment.end for comment in self.comments)

    def operand_at(self, offset: int) -> tuple[SourceInstruction, int] | None:
        """The instruction whose operands a cursor is among, and which of them it is at."""
        phrase = self._phrase_from(offset)
        if phrase is None or offset <= phrase.mnemonic.end:
            return None
        if phrase.separator is not None and offset > phrase.separator:
            return None
        index = sum(operand.end < offset for operand in phrase.operands)
        left_behind = phrase.operand(index) is None and self._on_later_line(phrase, offset)
        return None if left_behind else (phrase, index)

    def mnemonic_at(self, offset: int) -> SourceInstruction | None:
        phrase = self._phrase_from(offset)
        return phrase if phrase and offset <= phrase.mnemonic.end else None

    def companions(self, offset: int) -> list[SourceInstruction]:
        """The instructions that one typed at a cursor would share its bundle with.

        Those on later lines count only once a `;` joins them: until then, its `;;` may follow.
        """
        after = bisect_right(self._bundle_ends, offset - 1)
        start = self._bundle_ends[after - 1] if after else -1
        end = self._bundle_ends[after] if after < len(self._bundle_ends) else len(self.source.text)
        inside = [p for p in self.phrases if start < p.mnemonic.start < end]
        earlier = [p for p in inside if p.mnemonic.end < offset]
        later = [p for p in inside if p.mnemonic.start > offset]
        gap = self.source.text[offset : later[0].mnemonic.start] if later else ""
        return earlier if "\n" in gap and ";" not in gap.partition("\n")[0] else earlier + later

    def _phrase_from(self, offset: int) -> SourceInstruction | None:
        index = bisect_right(self.phrases, offset, key=lambda phrase: phrase.mnemonic.start)
        return self.phrases[index - 1] if index else None

    def _on_later_line(self, phrase: SourceInstruction, offset: int) -> bool:
        return self.source.text.find("\n", phrase.end, offset) >= 0

    def _scan(self, masked: str) -> None:
        phrase: SourceInstruction | None = None
        for match in _TOKEN.finditer(masked):
            kind, start = match.lastgroup, match.start()
            if kind == "comment":
                self.comments.append(self.source.span(*match.span()))
                continue
            if kind == "word":
                word = self.source.span(*match.span())
                if phrase and self._continues(phrase, word):
                    phrase.operands.append(word)
                    continue
                if match[0].strip(_CALLED):
                    choices = self._lookup(word.text)
                    phrase = SourceInstruction(word, choices[0] if choices else None)
                    self.phrases.append(phrase)
                    continue
            if phrase:
                phrase.separator, phrase = start, None
            if kind == "label":
                self.labels.append(self.source.span(*match.span("word")))
            if kind != "separator":  # a macro call, too, may have ended the bundle
                self._bundle_ends.append(start)

    def _continues(self, phrase: SourceInstruction, word: Span) -> bool:
        expected = phrase.operand(len(phrase.operands))
        if self._on_later_line(phrase, word.start):
            return expected is not None and not self._lookup(word.text)
        return expected is not None or not self._lookup(word.text)


def _masked(tags: Tags) -> str:
    text, parts, done = tags.source.text, [], 0
    for tag in tags:
        parts += [text[done : tag.span.start], _mask(tag) * (tag.span.end - tag.span.start)]
        done = tag.span.end
    return "".join([*parts, text[done:]])


def _mask(tag: Tag) -> str:
    if tag.kind == "expression":
        return _CALLED if "(" in tag.span.text else _PRINTED
    return _BREAK if tag.keyword in _BREAKING else " "
