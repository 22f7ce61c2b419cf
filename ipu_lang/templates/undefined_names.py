"""Why a name is undefined, and what would define it."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from ipu_lang.diagnostics import Edit, Fix, closest
from ipu_lang.source import Source, Span
from ipu_lang.source_tree.declarations import bound_names
from ipu_lang.source_tree.lexer import Tag, scan_tags, split_at_tags
from ipu_lang.source_tree.tree import SourceTree

_CONTEXT = re.compile(r"\b(with|without)\s+context\Z")


class Explanation(NamedTuple):
    suggestion: str | None = None
    """The name that it misspells."""
    reason: str = ""
    fix: Fix | None = None


class UndefinedNames:
    def __init__(
        self, sources: Sequence[Source], loaded_by: Mapping[Source, Span], given: Collection[str]
    ) -> None:
        """`sources` starts with the program. `loaded_by` has the tag that loads each other one."""
        self._sources, self._loaded_by, self._given = sources, loaded_by, given

    def explain(self, name: str, where: Source) -> Explanation:
        if name not in self._known:
            return Explanation(closest(name, sorted(self._known)))
        if imports := self._imports_hiding(name, where):
            reason = "an imported file sees the importer's names only `with context`"
            title = f"Add `with context` to the import at line {imports[-1].span.line}"
            # It also reveals other names, which the file may test with `is defined`.
            return Explanation(None, reason, Fix(title, tuple(map(_with_context, imports)), True))
        reason = "it is set only later, or inside a loop, a macro, a branch or another file"
        return Explanation(None, reason)

    @cached_property
    def _known(self) -> set[str]:
        """Names that some tag binds, whatever their scope: good enough for a suggestion."""
        tags = (tag for source in self._sources for tag in scan_tags(source))
        return {*self._given, *(name for tag in tags for name in bound_names(tag))}

    @cached_property
    def _trees(self) -> Mapping[Source, SourceTree]:
        return {source: SourceTree(source) for source in self._sources}

    def _imports_hiding(self, name: str, source: Source) -> list[Tag]:
        """The tags that lack `with context`, on the way from where a name is set to a file."""
        hiding: list[Tag] = []
        while site := self._loaded_by.get(source):
            tag = next(split_at_tags(site))
            assert isinstance(tag, Tag)
            written = _CONTEXT.search(tag.body.text)
            if written[1] == "without" if written else tag.keyword != "include":
                hiding.append(tag)
            source = site.source
            if self._is_set_before(name, site):
                return hiding
        return hiding if name in self._given else []

    def _is_set_before(self, name: str, site: Span) -> bool:
        tree = self._trees[site.source]
        earlier = (tag for tag in tree.tags if tag.span.end <= site.start)
        for tag in (tag for tag in earlier if name in bound_names(tag)):
            if tag.keyword == "macro" and not re.match(rf"{name}\b", tag.arguments.text):
                continue  # a parameter
            block = tree.block_at(tag.span.start)
            scopes = (b for b in block.ancestors() if b.keyword != "if") if block else ()
            if all(site in scope.span for scope in scopes):
                return True
        return False


def _with_context(tag: Tag) -> Edit:
    body = tag.body
    if written := _CONTEXT.search(body.text):
        return Edit(body.source.span(body.start + written.start(), body.end), "with context")
    return Edit(body.source.span(body.end), " with context")
