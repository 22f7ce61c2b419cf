"""Escaping of a user's text for Markdown and snippets."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ipu_lang.source import Source, Span

_MAX_TEXT = 200
_MAX_LINES = 30
# Formatting, links and HTML; then what makes a heading or a list, and a link of a bare address.
_MARKDOWN = re.compile(
    r"[\\`*\[\]<>&|~$@]|(?<![^\W_])_|_(?![^\W_])|^[-+#=]|(?<=\d)[.)](?= )|:(?=//)|(?<=www)\."
)
# An escape, a block, a span of code, or emphasis. One group holds what is to be kept.
_MARKED = re.compile(
    r"\\(?P<escaped>.)|^(`{3,})ipu\n(?P<block>.*?)\n?^\2$|(`+) ?(?P<code>.*?) ?\4|\*\*",
    re.MULTILINE | re.DOTALL,
)


def plain(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", _one_line(text).strip())


def code(text: str) -> str:
    line = _one_line(text)
    fence = _fence(line, 1)
    return f"{fence} {line} {fence}" if "`" in line or not line else f"`{line}`"


def block(text: str) -> str:
    lines = [line[:_MAX_TEXT] for line in text.strip("\n").splitlines()]
    if len(lines) > _MAX_LINES:
        lines[_MAX_LINES:] = [f"# and {len(lines) - _MAX_LINES} more lines"]
    fence = _fence("\n".join(lines), 3)
    return "\n".join([f"{fence}ipu", *lines, fence])


def unmarked(markdown: str) -> str:
    """What the functions above were given, for a reader that cannot show Markdown."""
    return _MARKED.sub(lambda match: match[match.lastgroup] if match.lastgroup else "", markdown)


def snippet_text(text: str) -> str:
    return re.sub(r"[$\\}]", r"\\\g<0>", text)


def few(items: Iterable[object], limit: int = 4, separator: str = ", ") -> str:
    """The first few different items."""
    texts = list(dict.fromkeys(map(str, items)))
    return separator.join([*texts[:limit], "…"] if len(texts) > limit else texts)


def line_of(span: Span, here: Source) -> str:
    """`line 3`, or `lib.asm:3` for a place in another file."""
    path = span.source.path
    return f"line {span.line}" if span.source == here or not path else f"{path.name}:{span.line}"


def _one_line(text: str) -> str:
    line = "".join(c if c.isprintable() else " " for c in text[: _MAX_TEXT + 1])
    return line if len(line) <= _MAX_TEXT else f"{line[:_MAX_TEXT]}…"


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])
