"""The definitions and references of labels."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

from ipu_lang.assembler.labels import is_local, is_local_target
from ipu_lang.assembler.listing import Label, Listing
from ipu_lang.records import record
from ipu_lang.source import Span
from ipu_lang.source_tree.statements import Statements
from ipu_lang.syntax.tree import Word

Key = str | Span
"""A label's name. Local labels share theirs, so one goes by where it is defined."""


@record
class LabelReference:
    span: Span
    key: Key
    declares: bool
    word: Word | None = None
    """What it expands to, unless it is in text that is not rendered."""
    label: Label | None = None


def find_mentions(listing: Listing, files: Iterable[Statements]) -> list[LabelReference]:
    rendered = [
        *(_rendered(listing, label.word, label) for label in listing.labels),
        *(_rendered(listing, word, label) for word, label in listing.references.items()),
    ]
    return rendered + [m for written in files for m in _unrendered(listing, written, rendered)]


def passed_as_strings(
    mentions: Iterable[LabelReference], strings: Iterable[Span]
) -> list[LabelReference]:
    """The strings that spell a label which some tag prints, as in `{{ repeat("top") }}`."""
    keys = {m.word.text: m.key for m in mentions if m.word and m.word.text != m.span.text}
    return [LabelReference(s, keys[s.text], declares=False) for s in strings if s.text in keys]


def _rendered(listing: Listing, word: Word, label: Label) -> LabelReference:
    name = label.word.text
    key = listing.origin(label.word).span if is_local(listing.revision, name) else name
    return LabelReference(listing.origin(word).span, key, word == label.word, word, label)


def _unrendered(
    listing: Listing, written: Statements, rendered: list[LabelReference]
) -> Iterator[LabelReference]:
    """Mentions in a macro that nothing calls, or in a branch that these variables leave out."""
    seen = {m.span.start for m in rendered if m.span.source == written.source}
    keys_by_text: dict[str, dict[Key, None]] = defaultdict(dict)
    for mention in rendered:
        keys_by_text[mention.span.text][mention.key] = None
    targets = (s for p in written for s, o in p.typed_operands() if o.type.is_target)
    for spans, declares in ((written.tree.labels, True), (targets, False)):
        for span in spans:
            if span.start in seen or span.text.startswith("+"):
                continue
            if declares and is_local(listing.revision, span.text):
                yield LabelReference(span, span, declares)
            elif is_local_target(listing.revision, span.text):
                if key := _nearest(written.tree.labels, span):
                    yield LabelReference(span, key, declares)
            else:
                keys = keys_by_text[span.text] or [span.text]
                yield from (LabelReference(span, key, declares) for key in keys)


def _nearest(labels: list[Span], target: Span) -> Span | None:
    alike = [label for label in labels if label.text.lstrip("0") == target.text[:-1].lstrip("0")]
    if target.text.endswith("f"):
        return next((label for label in alike if label.start > target.start), None)
    return next((label for label in reversed(alike) if label.start < target.start), None)
