"""Removing an instruction from a template, with its separator and whatever it leaves empty."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ipu_lang.diagnostics import Edit
from ipu_lang.porting.draft import Draft, Use
from ipu_lang.porting.words import in_case_of
from ipu_lang.source import Span
from ipu_lang.templates.expansion import Frame

Printed = tuple[Use, Frame | None]
"""A use, and the frame of the text that prints it."""

_UNALIGNED = 2
"""The most blanks before a comment that is in no column."""


def removal(draft: Draft, uses: Sequence[Use]) -> list[Edit]:
    """Remove the instruction that these uses share. A no-op stays where a bundle must."""
    assert uses[0].span
    return removal_of_texts(draft, {uses[0].span: [(use, use.frame) for use in uses]})


def removal_of_texts(draft: Draft, texts: Mapping[Span, Sequence[Printed]]) -> list[Edit]:
    """Remove instructions, or calls that print one, which may stand next to each other."""
    remover = _Remover(draft, {span.end: span for span in texts})
    return [edit for span, copies in texts.items() for edit in remover.remove(span, copies)]


@dataclass
class _Remover:
    draft: Draft
    by_end: Mapping[int, Span]

    def remove(self, span: Span, copies: Sequence[Printed]) -> Iterator[Edit]:
        file, uses = self.draft.file(span), [use for use, _ in copies]
        before, after = file.before(span), file.after(span)
        while before.text == ";" and (neighbour := self.by_end.get(file.before(before).end)):
            before = file.before(neighbour)
        alone = [self._is_alone(use, before, after) for use in uses]
        ends_bundle = after.text == ";;" and all(alone) and all(map(self._may_vanish, uses))
        if ends_bundle or (after.text == ";" and not any(alone)):
            whole = span.source.span(span.start, after.end)
            if calls := self._calls(whole, copies):
                yield from (self._deletion(site) for site in calls)
                yield self._macro_deletion(span)
            else:
                yield from self._deletions(span, after)
        elif before.text == ";" and not any(alone):
            yield Edit(before, ";;" if after.text == ";;" else "")
            yield from self._deletions(span, *([after] if after.text == ";;" else []))
        elif after.text == ";;" and not any(alone):
            yield self._deletion(span)  # a bundle may end in `; ;;`
        elif calls := self._calls(span, copies):
            for site, inner in calls.items():
                yield from self.remove(site, inner)
            yield self._macro_deletion(span)
        else:
            filler = next(s.filler for s in self.draft.new.slots)
            yield Edit(span, in_case_of(uses[0].site.text, filler))

    def _is_alone(self, use: Use, before: Span, after: Span) -> bool:
        if use.bundle:
            return len(use.bundle.entries) == 1
        return ";" not in (before.text, after.text)

    def _may_vanish(self, use: Use) -> bool:
        """Check that no branch counts on a bundle, and that its label can pass to the next."""
        if use.rendering is None or use.bundle is None:
            return self.draft.file(use.site).before(use.site).text == ";;"
        following = use.rendering.listing.bundles[use.address + 1 : use.address + 2]
        passes_label = not use.bundle.syntax.label or not any(b.syntax.label for b in following)
        return bool(following) and passes_label and not use.rendering.counts_bundles

    def _calls(self, span: Span, copies: Sequence[Printed]) -> dict[Span, list[Printed]]:
        """Find every call of the macro that holds only a span, if all of them can go."""
        macro, calls = self.draft.file(span).macro_holding(span), defaultdict(list)
        for use, frame in copies:
            if macro is None or frame is None or frame.kind != "macro":
                return {}
            calls[self.draft.written(frame.site)].append((use, frame.parent))
        assert macro
        name = re.escape(self.draft.file(span).macro_name(macro))
        is_plain = re.compile(rf"\{{\{{-?\s*(\w+\.)?{name}\(.*\)\s*-?\}}\}}", re.DOTALL).fullmatch
        mentions = sum(
            len(re.findall(rf"\b{name}\s*\(|\bimport\b.*\b{name}\b", file.code))
            for file in self.draft.files.values()
        )
        can_go = mentions == len(calls) + 1 and all(is_plain(site.text) for site in calls)
        return dict(calls) if can_go else {}

    def _macro_deletion(self, inside: Span) -> Edit:
        macro = self.draft.file(inside).tree.macro_at(inside.start)
        assert macro
        return Edit(macro.span, "")

    def _deletions(self, span: Span, separator: Span | None = None) -> list[Edit]:
        if separator is None:
            return [self._deletion(span)]
        if not span.source.text[span.end : separator.start].strip(" \t"):
            return [self._deletion(span.source.span(span.start, separator.end))]
        return [self._deletion(span), self._deletion(separator)]

    def _deletion(self, span: Span) -> Edit:
        """Delete a span with the blanks on one side, but not those that align a comment."""
        file, source = self.draft.file(span), span.source
        line = source.line_span(span.end_line)
        rest, starts_line = file.code[span.end : line.end].strip(), file.indent(span) is not None
        following = source.text[span.end : line.end]
        gap = len(following) - len(following.lstrip())
        if (rest and (gap or starts_line)) or (starts_line and gap <= _UNALIGNED):
            return Edit(source.span(span.start, span.end + gap), "")
        prefix = source.text[source.line_span(span.line).start : span.start]
        blanks = 0 if starts_line else len(prefix) - len(prefix.rstrip())
        return Edit(source.span(span.start - blanks, span.end), "")
