"""Error recovery: rendering again without a failing tag."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ipu_lang.diagnostics import Diagnostic, Fix, merged
from ipu_lang.source import Source, Span
from ipu_lang.source_tree.declarations import assignment_in
from ipu_lang.source_tree.lexer import Tag, split_at_tags
from ipu_lang.source_tree.lexical import IDENTIFIER
from ipu_lang.source_tree.tree import SourceTree
from ipu_lang.templates import sandbox
from ipu_lang.templates.errors import (
    LimitError,
    TemplateError,
    UndefinedName,
    tag_around,
    usual_remedy,
)
from ipu_lang.templates.expansion import Expansion, Frame, Origin, UndefinedUse, advice_for
from ipu_lang.templates.renderer import Failure, Renderer
from ipu_lang.templates.undefined_names import Explanation, UndefinedNames
from ipu_lang.templates.wording import describe_exception

_MAX_ATTEMPTS = 8
_PATIENCE = 1.0  # seconds of CPU time after which a first error is enough
_MAX_UNDEFINED = 100
_TARGETS = re.compile(r"[\w\s,.]+")
_UNDEFINED_TYPE = re.compile(r"\bLenient\b")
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
        output = renderer.render(source, variables)
        names = UndefinedNames(renderer.sources, renderer.loaded_by, variables)
        if renderer.failures:
            failed = [(_located(failure, names), failure.frame) for failure in renderer.failures]
            damage.leave_out(failed)
            if isinstance(failed[0][0], LimitError) or time.thread_time() > started + _PATIENCE:
                break
        else:
            uses = (u for u in _undefined(renderer, names) if u.name not in damage.unset)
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

    def leave_out(self, failed: Sequence[tuple[TemplateError, Frame | None]]) -> None:
        """Leave out the first tag that failed, and report each call in which it did."""
        span = failed[0][0].span
        assert span
        text = self.blanked.get(span.source, span.source.text)
        tag = tag_around(span.source, text, span.start)
        spaces = re.sub(r"[^\n]", " ", text[tag.start : tag.end])
        self.blanked[span.source] = text[: tag.start] + spaces + text[tag.end :]
        if self.holes is None:  # a block has lost its shape, so this may be only a consequence
            return
        if self.unset.isdisjoint(_NAME.findall(tag.text)):
            repeats = ((error, frame) for error, frame in failed if error.span == span)
            self.errors += merged(_diagnostic(error, frame, tag) for error, frame in repeats)
        parsed = next(split_at_tags(tag), None)
        assignment = assignment_in(parsed) if isinstance(parsed, Tag) else None
        if assignment and _TARGETS.fullmatch(assignment.target.text):
            self.unset.update(_NAME.findall(assignment.target.text))
        elif not (isinstance(parsed, Tag) and parsed.kind == "expression"):
            self.holes = None
            return
        self.holes = (*self.holes, tag)


def _diagnostic(error: TemplateError, frame: Frame | None, tag: Span) -> Diagnostic:
    assert error.span
    remedy = _if_commented_out(tag) or usual_remedy(error.problem, tag) or error.remedy
    related = Origin(error.span, frame, literal=True).related
    return Diagnostic("template", error.problem, error.span, remedy, "error", related, error.fix)


def _if_commented_out(tag: Span) -> str:
    line_start = tag.source.line_span(tag.line).start
    before = tag.source.text[max(line_start, tag.start - 500) : tag.start]
    if SourceTree(Source(before)).comments:
        return "Jinja also runs in an assembly comment, so put such text in `{# #}`"
    return ""


def _located(failure: Failure, names: UndefinedNames) -> TemplateError:
    exception = failure.exception
    if isinstance(exception, TemplateError):
        error = exception
    elif isinstance(exception, RecursionError | MemoryError):
        error = LimitError("this value is too large, or nested too deeply")
    elif failure.latest_unknown and _UNDEFINED_TYPE.search(str(exception)):
        error = UndefinedName(failure.latest_unknown)  # Python names only the value's type
    else:
        error = TemplateError(describe_exception(exception))
    if isinstance(error, UndefinedName) and error.span:
        match, reason, fix = names.explain(error.span.text, error.span.source)
        error.remedy = reason or advice_for(match)
        # The name may be right, and its define or its `set` missing.
        error.fix = Fix.replacing(error.span, match).or_else() if match else fix
    error.span = error.span or failure.tag
    return error


def _undefined(renderer: Renderer, names: UndefinedNames) -> Iterable[UndefinedUse]:
    for span, use in list(renderer.undefined_uses.items())[:_MAX_UNDEFINED]:
        why = Explanation(None, use.reason) if use.reason else names.explain(use.name, span.source)
        for frame in use.frames.values():
            origin = Origin(span, frame, span.text == use.name)
            yield UndefinedUse(
                use.name, origin, why.suggestion, why.reason, use.only_tested, why.fix
            )
