"""Error recovery: rendering again without a failing tag."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from traceback import walk_tb

from ipu_lang.diagnostics import Diagnostic, Fix, closest
from ipu_lang.source import Source, Span
from ipu_lang.source_tree.declarations import assignment_in, bound_names
from ipu_lang.source_tree.lexer import Tag, scan_tags, split_at_tags
from ipu_lang.source_tree.lexical import IDENTIFIER
from ipu_lang.source_tree.tree import SourceTree
from ipu_lang.templates import sandbox
from ipu_lang.templates.errors import (
    LimitError,
    TemplateError,
    UndefinedName,
    reworded,
    tag_around,
    usual_remedy,
)
from ipu_lang.templates.expansion import Expansion, Origin, UndefinedUse, advice_for
from ipu_lang.templates.renderer import Renderer

_MAX_ATTEMPTS = 8
_PATIENCE = 1.0  # seconds of CPU time after which a first error is enough
_MAX_UNDEFINED = 100
_TARGETS = re.compile(r"[\w\s,.]+")
_NAME = re.compile(IDENTIFIER)


def render(
    source: Source,
    variables: Mapping[str, object],
    folders: Sequence[Path],
    read: Callable[[Path], Source],
) -> Expansion:
    started, damage = time.thread_time(), _Damage()
    for _ in range(_MAX_ATTEMPTS):
        renderer = Renderer(started + sandbox.MAX_SECONDS, folders, read, damage.blanked)
        try:
            output = renderer.render(source, variables)
        except Exception as exception:  # whatever Python raises for a template's own mistake
            error = _located(exception, renderer, variables)
            damage.leave_out(error, renderer)
            if isinstance(error, LimitError) or time.thread_time() > started + _PATIENCE:
                break
        else:
            uses = (u for u in _undefined(renderer, variables) if u.name not in damage.unset)
            return Expansion(
                source,
                str.__str__(output),
                output.pieces,
                tuple(renderer.sources[1:]),
                tuple(uses),
                tuple(damage.errors),
                damage.holes,
            )
    return Expansion(source, "", [], tuple(renderer.sources[1:]), (), tuple(damage.errors), None)


@dataclass
class _Damage:
    """What has failed so far, and what is missing from the template as a result."""

    errors: list[Diagnostic] = field(default_factory=list)
    blanked: dict[Source, str] = field(default_factory=dict)
    holes: tuple[Span, ...] | None = ()
    unset: set[str] = field(default_factory=set)
    """The names whose `set` was left out."""

    def leave_out(self, error: TemplateError, renderer: Renderer) -> None:
        span = error.span
        assert span
        text = self.blanked.get(span.source, span.source.text)
        tag = tag_around(span.source, text, span.start)
        spaces = re.sub(r"[^\n]", " ", text[tag.start : tag.end])
        self.blanked[span.source] = text[: tag.start] + spaces + text[tag.end :]
        if self.holes is None:  # a block has lost its shape, so this may be only a consequence
            return
        if self.unset.isdisjoint(_NAME.findall(tag.text)):
            remedy = _if_commented_out(tag) or usual_remedy(error.problem) or error.remedy
            related = Origin(span, renderer.frame, literal=True).related
            self.errors.append(
                Diagnostic("template", error.problem, span, remedy, "error", related, error.fix)
            )
        parsed = next(split_at_tags(tag), None)
        assignment = assignment_in(parsed) if isinstance(parsed, Tag) else None
        if assignment and _TARGETS.fullmatch(assignment.target.text):
            self.unset.update(_NAME.findall(assignment.target.text))
        elif not (isinstance(parsed, Tag) and parsed.kind == "expression"):
            self.holes = None
            return
        self.holes = (*self.holes, tag)


def _if_commented_out(tag: Span) -> str:
    line_start = tag.source.line_span(tag.line).start
    before = tag.source.text[max(line_start, tag.start - 500) : tag.start]
    if SourceTree(Source(before)).comments:
        return "Jinja also runs in an assembly comment, so put such text in `{# #}`"
    return ""


def _located(exception: Exception, renderer: Renderer, variables: Iterable[str]) -> TemplateError:
    if isinstance(exception, TemplateError):
        error = exception
    elif isinstance(exception, RecursionError | MemoryError):
        error = LimitError("this value is too large, or nested too deeply")
    elif renderer.latest_unknown and f"'{renderer.undefined.__name__}'" in str(exception):
        error = UndefinedName(renderer.latest_unknown)  # Python names only the value's type
    else:
        error = TemplateError(reworded(str(exception)) or type(exception).__name__)
    if isinstance(error, UndefinedName) and error.span:
        match, reason = _why_undefined(error.span.text, _known_names(renderer, variables))
        error.remedy = reason or advice_for(match)
        # The name may be right, and its define or its `set` missing.
        error.fix = Fix.replacing(error.span, match).or_else() if match else None
    if error.span is None:
        error.span = renderer.running_tag(reversed([*walk_tb(exception.__traceback__)]))
    return error


def _undefined(renderer: Renderer, variables: Iterable[str]) -> Iterable[UndefinedUse]:
    uses = list(renderer.undefined_uses.items())[:_MAX_UNDEFINED]
    known = _known_names(renderer, variables) if uses else set()
    for span, (name, frame, reason, only_tested) in uses:
        match, reason = (None, reason) if reason else _why_undefined(name, known)
        yield UndefinedUse(name, Origin(span, frame, span.text == name), match, reason, only_tested)


def _why_undefined(name: str, known: set[str]) -> tuple[str | None, str]:
    """The name that it misspells, or else a reason."""
    if name in known:
        return None, "it is set only later, or inside a loop, a macro, a branch or another file"
    return closest(name, sorted(known)), ""


def _known_names(renderer: Renderer, variables: Iterable[str]) -> set[str]:
    """Names that some tag binds, whatever their scope: good enough for a suggestion."""
    tags = (tag for source in renderer.sources for tag in scan_tags(source))
    return {*variables, *(name for tag in tags for name in bound_names(tag))}
