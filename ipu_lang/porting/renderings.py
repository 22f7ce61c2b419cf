"""Rendering a program for each of its cases, and for each branch that no case takes."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from ipu_lang.analysis import Analysis, analyse
from ipu_lang.assembler.listing import Listing
from ipu_lang.flow import Flow
from ipu_lang.project import Case
from ipu_lang.project.toml_file import Reader
from ipu_lang.records import record
from ipu_lang.source import Source
from ipu_lang.source_tree.lexer import Tag
from ipu_lang.source_tree.lexical import IDENTIFIER
from ipu_lang.source_tree.tree import SourceTree

Forcing = Mapping[tuple[Path | None, int], bool]
"""The outcome of some conditions, each by its file and its position among that file's."""

_MAX_FORCED = 100
_EQUALITY = re.compile(r"\w+ ?== ?\S+")


@record(eq=False)
class Rendering:
    analysis: Analysis
    case: Case | None
    forcing: Forcing
    """Empty for what a case really renders."""

    @property
    def listing(self) -> Listing:
        return self.analysis.listing

    @property
    def path(self) -> Path | None:
        return self.analysis.source.path

    @property
    def flow(self) -> Flow:
        return Flow.of(self.listing)

    @cached_property
    def counts_bundles(self) -> bool:
        """Whether a branch finds its target by a number, and not by a label."""
        operands = (
            w for b in self.listing.bundles for s in b.syntax.statements for w in s.operands
        )
        return self.flow.graph.has_computed_branch or any(w.text[0] == "+" for w in operands)


def render(
    source: Source, case: Case | None, isa: str, read: Reader, forcing: Forcing
) -> Rendering:
    def read_forced(path: Path) -> Source:
        return _forced(read(path), forcing)

    analysis = analyse(_forced(source, forcing), isa=isa, case=case, read=read_forced)
    return Rendering(analysis, case, forcing)


def all_renderings(
    source: Source, cases: Sequence[Case], isa: str, read: Reader
) -> list[Rendering]:
    """Render each set of defines, and then force the conditions of each branch that is left."""
    distinct: Sequence[Case | None] = list({repr(c.define): c for c in cases}.values())
    found = [render(source, case, isa, read, {}) for case in distinct or [None]]
    trees = {source.path: SourceTree(source)}
    reached: dict[Path | None, list[int]] = defaultdict(list)
    tried: set[Tag] = set()
    defines = {name for rendering in found for name in rendering.analysis.settings.variables}

    def record(rendering: Rendering) -> None:
        expansion = rendering.analysis.expansion
        for file in expansion.included:
            if file.path and file.path not in trees:
                trees[file.path] = SourceTree(read(file.path))
        frames = {f for piece in expansion.pieces if piece.frame for f in piece.frame.chain()}
        for span in (*(piece.span for piece in expansion.pieces), *(f.site for f in frames)):
            reached[span.source.path].append(span.start)
        for path, offsets in reached.items():
            reached[path] = sorted(set(offsets))

    for rendering in found:
        record(rendering)
    while len(tried) < _MAX_FORCED:
        left = (
            (tree, tag)
            for path, tree in trees.items()
            for tag in _unreached(tree, reached[path], defines)
            if tag not in tried
        )
        if (branch := next(left, None)) is None:
            break
        tried.add(branch[1])
        found.append(render(source, found[0].case, isa, read, _leading_to(*branch, trees)))
        record(found[-1])
    return found


def _unreached(tree: SourceTree, reached: Sequence[int], defines: set[str]) -> Iterator[Tag]:
    """Find the branches that printed nothing. An `endif` is the `else` of a define's test."""
    for block in tree.blocks.values():
        if block.keyword == "if" and block.closing:
            for tag, following in pairwise([block.opening, *block.branches, block.closing]):
                first = bisect_left(reached, tag.span.end)
                if first == len(reached) or reached[first] >= following.span.start:
                    yield tag
            is_open = not defines.isdisjoint(re.findall(IDENTIFIER, block.opening.arguments.text))
            if is_open and not any(tag.keyword == "else" for tag in block.branches):
                yield block.closing


def _leading_to(tree: SourceTree, tag: Tag, trees: Mapping[Path | None, SourceTree]) -> Forcing:
    """Decide the conditions around a branch, and all others that test the same."""
    offset = tag.span.start if tag.keyword == "endif" else tag.span.end
    block, outcomes = tree.block_at(offset), {}
    for around in block.ancestors() if block else ():
        tags = [t for t in (around.opening, *around.branches) if t.span.end <= offset]
        for branch in tags if around.keyword == "if" else ():
            is_taken = branch is tags[-1] and not (around is block and tag.keyword == "endif")
            test, is_negated = _normalized(branch)
            outcomes[test] = is_taken != is_negated
    # A name that equals one value equals no other.
    settled = {test.partition("==")[0] for test, holds in outcomes.items() if holds}
    forcing = {}
    for path, other in trees.items():
        for index, (test, is_negated) in enumerate(map(_normalized, _conditions(other))):
            if test in outcomes or (
                _EQUALITY.fullmatch(test) and test.partition("==")[0] in settled
            ):
                forcing[path, index] = outcomes.get(test, False) != is_negated
    return forcing


def _normalized(condition: Tag) -> tuple[str, bool]:
    """Return a test without its negation, and whether it had one."""
    text = " ".join(condition.arguments.text.split())
    if re.search(r"\b(and|or)\b", text):
        return text, False
    plain, negations = re.subn(r"\bnot ", "", text)
    return plain.replace("!=", "=="), bool((negations + plain.count("!=")) % 2)


def _conditions(tree: SourceTree) -> list[Tag]:
    return [tag for tag in tree.tags if tag.keyword in ("if", "elif")]


def _forced(source: Source, forcing: Forcing) -> Source:
    """Overwrite conditions with constants of the same length, so that offsets stay valid."""
    own = {index: truth for (path, index), truth in forcing.items() if path == source.path}
    text = source.text
    for index, tag in enumerate(_conditions(SourceTree(source)) if own else ()):
        if index in own:
            start, end = tag.body.start + len(tag.keyword), tag.body.end
            text = text[:start] + f" {own[index]:d}".ljust(end - start) + text[end:]
    return replace(source, text=text) if own else source
