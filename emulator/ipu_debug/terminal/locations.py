"""Parsing and display of program locations."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ipu_debug.breakpoints.model import AddressLocation, LineLocation, NamedLocation, Target
from ipu_debug.errors import DebugError
from ipu_debug.sources.source_map import SourceMap
from ipu_debug.terminal.session import TerminalSession
from ipu_lang.diagnostics import did_you_mean, quoted
from ipu_lang.editor.workspace import SOURCE_SUFFIXES
from ipu_lang.paths import file_key, files_under
from ipu_lang.source import Source, Span

Place = LineLocation | NamedLocation | AddressLocation

_LINE = re.compile(r"(?:(.+):)?([0-9]{1,9})")
_WIDTH = 200


def place_named(session: TerminalSession, text: str) -> Place:
    """`LINE`, `FILE:LINE`, a label, a macro or `*ADDRESS`; by default the bundle at `pc`."""
    if not text or text.startswith("*"):
        return AddressLocation(session.number(text[1:]) if text else session.machine.pc)
    if not (match := _LINE.fullmatch(text)):
        return NamedLocation(text)
    source_map = session.debugger.source_map
    key = _file_named(session, match[1]) if match[1] else source_map.key(current(session).source)
    return LineLocation(key, int(match[2]))


def place_words(session: TerminalSession) -> list[str]:
    source_map = session.debugger.source_map
    calls = (call for site in source_map.authored for call in site.calls)
    files = (f"{title}:" for title in _files(session))
    return [*source_map.labels, *(call.name for call in calls if call.kind == "macro"), *files]


def may_come_later(session: TerminalSession, place: Target) -> bool:
    """Whether a place is absent from this program, but may be in one that its host runs later."""
    run, source_map = session.debugger.run, session.debugger.source_map
    if isinstance(place, LineLocation):
        return not source_map.lines(place.source)
    if isinstance(place, NamedLocation) and not source_map.entries(place.name):
        programs = map(session.finder(run).guess, _neighbours(session))
        return any(program and program.entries(place.name) for program in programs)
    return False


def _neighbours(session: TerminalSession) -> list[Path]:
    """The sources beside this one, if Python started the run: a kernel's other stages, say."""
    run, source_map = session.debugger.run, session.debugger.source_map
    path = source_map.path(source_map.sources[0]) if source_map.sources else None
    if not (path and run.callers):
        return []
    return sorted(files_under(path.parent, *SOURCE_SUFFIXES, max_folders=1))


def _files(session: TerminalSession) -> dict[str, str]:
    """The key of each file that can be named without its folder."""
    source_map = session.debugger.source_map
    own = {source_map.title(s): source_map.key(s) for s in reversed(source_map.sources)}
    return {path.name: file_key(path) for path in _neighbours(session)} | own


def _file_named(session: TerminalSession, name: str) -> str:
    files = _files(session)
    if name in files:
        return files[name]
    if Path(name).is_file():
        return file_key(Path(name))
    remedy = did_you_mean(name, files) or f"the sources are {', '.join(files) or 'unknown'}"
    raise DebugError(f"there is no file {quoted(name)}; {remedy}")


def current(session: TerminalSession) -> Span:
    """Where the chosen frame stands, or else the start of the program's source."""
    if span := session.names.level.span:
        return span
    if sources := session.debugger.source_map.sources:
        return sources[0].span(0)
    raise DebugError("the program has no source; `disasm` shows its bundles")


def place_text(source_map: SourceMap, span: Span) -> str:
    return f"{source_map.title(span.source)}:{span.line}"


def bundle_spans(session: TerminalSession) -> list[Span]:
    """The instructions of the bundle at the stop. For one that a macro adds to it, that call."""
    debugger = session.debugger
    source_map, site = debugger.source_map, debugger.site
    others = [] if site.has_run else source_map.sites(site.address)
    spans = []
    for other in others or [site]:
        if other.entry is site.entry:
            spans.append(debugger.stack()[0].span)
        elif not other.is_added:
            pairs = zip(other.calls, site.entered, strict=False)
            shared = sum(call is entered for call, entered in pairs)
            spans.append(source_map.stack(other)[-1 - shared].span)
    return [span for span in spans if span]


def show_lines(session: TerminalSession, source: Source, numbers: Iterable[int]) -> None:
    """With `->` on those that run next, and `B` on those that have a breakpoint."""
    spans = [current(session)] if session.frame else bundle_spans(session)
    here = {span.line for span in spans if span.source == source}
    marked = set(_lines_with_breakpoints(session, source))
    for number in numbers:
        text = source.line_span(number).text
        text = text if len(text) <= _WIDTH else f"{text[:_WIDTH]}..."
        margin = ("B" if number in marked else " ") + ("->" if number in here else "  ")
        session.say(f"{margin}{number:>4}  {text}".rstrip(), "green" if number in here else None)


def _lines_with_breakpoints(session: TerminalSession, source: Source) -> Iterator[int]:
    source_map = session.debugger.source_map
    for breakpoint in session.numbered.values():
        spans = (
            spans_of(source_map, breakpoint.target) if isinstance(breakpoint.target, Place) else []
        )
        yield from (span.line for span in spans if span.source == source)


def spans_of(source_map: SourceMap, place: Place) -> list[Span]:
    """The lines that a place binds to, if any."""
    if isinstance(place, LineLocation):
        bound = source_map.bind(place.source, place.line)
        sources = (s for s in source_map.sources if source_map.key(s) == place.source)
        return [source.line_span(bound[0]) for source in sources] if bound else []
    sites = (
        source_map.entries(place.name)
        if isinstance(place, NamedLocation)
        else [source_map.site(place.address)]
    )
    return [site.origin.span for site in sites if site.origin]
