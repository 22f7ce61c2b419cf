"""Rendering that carries on past a failing tag, by leaving the tag out and starting again."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from traceback import walk_tb

from ipu_lang.diagnostics import Diagnostic, Fix, closest
from ipu_lang.source import Source, Span
from ipu_lang.templates.expansion import Expansion, Origin, UndefinedUse
from ipu_lang.templates.parsing import TemplateError, tag_around
from ipu_lang.templates.renderer import Renderer, UndefinedName
from ipu_lang.templates.sandbox import MAX_SECONDS, LimitError

_MAX_ATTEMPTS = 8
_PATIENCE = 1.0  # seconds after which a first error is enough
_MAX_UNDEFINED = 100
_BINDING = re.compile(r"\{%[-+]?\s*(?:set|for|macro|import|from)\b([^=%]*)")


def render(
    source: Source,
    variables: Mapping[str, object],
    folders: Sequence[Path],
    read: Callable[[Path], Source],
) -> Expansion:
    started = time.monotonic()
    blanked: dict[Source, str] = {}
    errors: list[Diagnostic] = []
    holes: tuple[Span, ...] | None = ()
    for _ in range(_MAX_ATTEMPTS):
        renderer = Renderer(started + MAX_SECONDS, folders, read, blanked)
        try:
            output = renderer.render(source, variables)
        except Exception as exception:  # whatever Python raises for a template's own mistake
            error = _located(exception, renderer, variables)
            assert error.span
            # After a statement is left out, a further error may be only its consequence.
            if holes is not None:
                related = Origin(error.span, renderer.frame, literal=True).related
                errors.append(
                    Diagnostic(
                        "template",
                        error.problem,
                        error.span,
                        error.remedy,
                        "error",
                        related,
                        error.fix,
                    )
                )
            if isinstance(error, LimitError) or time.monotonic() > started + _PATIENCE:
                break
            tag = _blank(blanked, error.span)
            holes = (*holes, tag) if holes is not None and tag.text.startswith("{{") else None
        else:
            included, undefined = tuple(renderer.sources[1:]), _undefined(renderer, variables)
            text = str.__str__(output)
            return Expansion(source, text, output.pieces, included, undefined, tuple(errors), holes)
    return Expansion(source, "", [], tuple(renderer.sources[1:]), (), tuple(errors), None)


def _blank(blanked: dict[Source, str], failure: Span) -> Span:
    text = blanked.get(failure.source, failure.source.text)
    tag = tag_around(failure.source, text, failure.start)
    spaces = re.sub(r"[^\n]", " ", text[tag.start : tag.end])
    blanked[failure.source] = text[: tag.start] + spaces + text[tag.end :]
    return tag


def _located(exception: Exception, renderer: Renderer, variables: Iterable[str]) -> TemplateError:
    if isinstance(exception, TemplateError):
        error = exception
    elif isinstance(exception, RecursionError | MemoryError):
        error = LimitError("this value is too large, or nested too deeply")
    else:
        error = TemplateError(str(exception)[:300] or type(exception).__name__)
    if isinstance(error, UndefinedName) and error.span:
        match = closest(error.span.text, _known_names(renderer, variables) - {error.span.text})
        error.remedy = f"did you mean `{match}`?" if match else "set it, or pass it as a define"
        error.fix = Fix.replacing(error.span, match) if match else None
    if error.span is None:
        error.span = renderer.sources[0].span(0)
        for frame, line in walk_tb(exception.__traceback__):
            if compiled := frame.f_globals.get("__jinja_template__"):
                offset = compiled.get_corresponding_lineno(line) - 1
                error.span = renderer.templates[compiled.name].tag_at(offset)
    return error


def _undefined(renderer: Renderer, variables: Iterable[str]) -> tuple[UndefinedUse, ...]:
    uses = list(renderer.undefined_uses.items())[:_MAX_UNDEFINED]
    known = _known_names(renderer, variables) if uses else set()
    return tuple(
        UndefinedUse(name, Origin(span, frame, span.text == name), closest(name, known - {name}))
        for span, (name, frame) in uses
    )


def _known_names(renderer: Renderer, variables: Iterable[str]) -> set[str]:
    """Names that some tag binds, whatever their scope: good enough for a suggestion."""
    bindings = (b for source in renderer.sources for b in _BINDING.findall(source.text))
    return {*variables, *re.findall(r"[^\W\d]\w*", " ".join(bindings))} - {"in", "as", "range"}
