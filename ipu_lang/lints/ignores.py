"""Switching rules off: `# ipu: ignore[rule]` in a source, and `[lint] ignore` in `ipu.toml`."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import islice

from ipu_lang.analysis import Analysis
from ipu_lang.diagnostics import MAX_ERRORS, Diagnostic, Edit, Fix, quoted
from ipu_lang.lints.rule import Rule
from ipu_lang.source import Source, Span
from ipu_lang.source_tree.directives import Directive, find_directives
from ipu_lang.source_tree.lexical import COMMENT
from ipu_lang.spelling import correct

RULE = Rule(
    "unknown-rule",
    "warning",
    what="An ignore comment names an unknown lint.",
    why="It has no effect. An error of the assembler cannot be ignored.",
    example="INC lr0 1; BKPT;; # ipu: ignore[lr-conflicts]",
    remedy="Use the name shown in brackets in the message.",
    corrected="INC lr0 1; BKPT;; # ipu: ignore[lr-conflict]",
)

# A label does not count, since formatting moves it to a line of its own.
_NO_CODE = re.compile(rf"(?:[^;:#/]*:)?\s*(?:{COMMENT.pattern}|\{{#(?:(?!#\}}).)*#\}}\s*)?")


class Ignores:
    def __init__(self, analysis: Analysis) -> None:
        self.settings = analysis.settings
        self.names: list[Span] = []
        self.by_line: dict[tuple[Source, int], set[str]] = {}
        for source in (analysis.source, *analysis.expansion.included):
            for comment in find_directives(source, "ignore"):
                self._add(source, comment)

    def covers(self, diagnostic: Diagnostic) -> bool:
        """An ignore counts on any line of the instruction, and at any call that leads to it."""
        span, code = diagnostic.span, diagnostic.code
        lines = [(span.source, line) for line in range(span.line, span.end_line + 1)]
        lines += [(r.span.source, r.span.line) for r in diagnostic.related if r.expansion]
        return code in self.settings.ignore or any(code in self.by_line.get(at, ()) for at in lines)

    def unknown(self, codes: Collection[str]) -> Iterator[Diagnostic]:
        written = ((name.text, name) for name in self.names)
        return unknown_rules([*written, *self.settings.ignore.items()], codes)

    def _add(self, source: Source, comment: Directive) -> None:
        names = comment.names
        self.names += names
        # On a line of its own, it is about the next line that holds code.
        line, last = comment.span.line, len(source.line_starts)
        while line <= last:
            covered = self.by_line.setdefault((source, line), set())
            if covered.issuperset(name.text for name in names):
                break
            covered.update(name.text for name in names)
            line += 1 if _NO_CODE.fullmatch(source.line_span(line).text) else last


def unknown_rules(
    names: Iterable[tuple[str, Span]], codes: Collection[str]
) -> Iterator[Diagnostic]:
    for name, span in islice(((n, span) for n, span in names if n not in codes), MAX_ERRORS):
        match = correct(name, codes)
        remedy = f"did you mean `{match.names[0]}`?" if match else "`ipu explain` lists the lints"
        fix = match.fix(span) if match else None
        problem = f"unknown lint {quoted(name)}"
        yield Diagnostic(RULE.code, problem, span, remedy, RULE.severity, fix=fix)


def ignoring_fix(diagnostic: Diagnostic) -> Fix:
    """The edit that switches a lint off where it is reported."""
    line = diagnostic.span.source.line_span(diagnostic.line)
    source, title = line.source, f"Ignore `{diagnostic.code}` on this line"
    if comment := next(find_directives(line, "ignore"), None):
        return Fix(title, (Edit(source.span(comment.value.end), f", {diagnostic.code}"),))
    text = f"  # ipu: ignore[{diagnostic.code}]"
    if re.search(r"-[#%}]\}\s*$", line.text):
        text = f" {{#- ipu: ignore[{diagnostic.code}] -#}}"
    elif re.compile(r"\s*\{[#%{]-").match(source.text, line.end) or "%}" in line.text:
        # A `#` comment would swallow whatever the tag joins to this line.
        text = f" {{# ipu: ignore[{diagnostic.code}] #}}"
    return Fix(title, (Edit(source.span(line.end), text),))
