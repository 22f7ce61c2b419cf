"""The TextMate grammar."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from generate.words import words

Rule = dict[str, Any]

_START, _END = r"(?<![\w.])", r"(?![\w.])"
_INTEGER = r"(?i:0x[0-9a-f_]+|0o[0-7_]+|0b[01_]+|[0-9][0-9_]*)"
_NAME = r"[A-Za-z_]\w*"
# No tag holds these, so one that is still being typed does not colour the rest of the file.
_ABANDONED = r"(?=;|\{[{%#])"
_TAGS = (
    "if elif else endif for endfor set endset macro endmacro call endcall filter endfilter "
    "with endwith block endblock extends include import from as without context recursive"
)


def grammar() -> Rule:
    # Jinja runs first, so its tags are live everywhere, assembly comments included.
    outside_jinja = "L:source.ipu - meta.template - meta.raw - comment.block"
    return {
        "name": "IPU Assembly",
        "scopeName": "source.ipu",
        "patterns": [{"include": "#assembly"}],
        "injections": {outside_jinja: {"patterns": _template()}},
        "repository": {
            "assembly": {"patterns": _assembly()},
            "expression": {"patterns": _expression()},
        },
    }


def _assembly() -> list[Rule]:
    known = words()
    return [
        {"name": "comment.line.ipu", "begin": "#|//", "end": "$"},
        _captures(
            rf"{_START}(\w[\w.]*)[ \t]*(:)", "entity.name.function.label", "punctuation.separator"
        ),
        _match("keyword.other.mnemonic", _any_of(known.mnemonics)),
        _match("support.type.register", _any_of(known.registers)),
        _match("variable.other.enummember", _any_of(known.options)),
        _match("constant.numeric", rf"{_START}[+-]?{_INTEGER}{_END}"),
        _match("keyword.control.bundle", ";;"),
        _match("punctuation.separator.slot", ";"),
        _match("invalid.illegal.comma", ","),
    ]


def _template() -> list[Rule]:
    raw = {
        "begin": r"\{%[-+]?\s*raw\s*[-+]?%\}",
        "end": r"\{%[-+]?\s*endraw\s*[-+]?%\}",
        "name": "meta.raw.ipu",
        "captures": {"0": {"name": "keyword.control.jinja.ipu"}},
        "patterns": [{"include": "#assembly"}],
    }
    keyword = _match("keyword.control.jinja", rf"\b(?:{'|'.join(_TAGS.split())})\b")
    return [
        {"name": "comment.block.jinja.ipu", "begin": r"\{#", "end": r"#\}"},
        raw,
        _tag(r"\{%[-+]?", r"[-+]?%\}", keyword),
        _tag(r"\{\{[-+]?", r"-?\}\}"),
    ]


def _tag(begin: str, end: str, *rules: Rule) -> Rule:
    return {
        # Themes reset their colour at this scope, so a tag in a comment does not look dead.
        "name": "meta.template.expression.ipu",
        "begin": begin,
        "end": f"{end}|{_ABANDONED}",
        "captures": {"0": {"name": "punctuation.definition.tag.ipu"}},
        "patterns": [*rules, {"include": "#expression"}],
    }


def _expression() -> list[Rule]:
    escape = _match("constant.character.escape", r"\\.")
    return [
        *({"name": "string.quoted.ipu", "begin": q, "end": q, "patterns": [escape]} for q in "\"'"),
        # Without this, the end of a nested dictionary would close the tag.
        {"begin": r"\{", "end": rf"\}}|{_ABANDONED}", "patterns": [{"include": "#expression"}]},
        _match("keyword.control.jinja", r"\b(?:and|or|not|in|is|if|else)\b"),
        _match("constant.language", r"\b(?:[Tt]rue|[Ff]alse|[Nn]one)\b"),
        _match("constant.numeric", rf"\b{_INTEGER}(?:\.[0-9_]+)?(?:[eE][+-]?[0-9]+)?\b"),
        _captures(rf"(\|)\s*({_NAME})", "keyword.operator", "entity.name.function"),
        _match("entity.name.function", rf"{_NAME}(?=\s*\()"),
        _match("variable.other", _NAME),
        _match("keyword.operator", r"[-+*/%~<>=!]"),
    ]


def _any_of(names: Iterable[str]) -> str:
    choices = "|".join(map(re.escape, names))
    return f"{_START}(?i:{choices}){_END}"


def _match(scope: str, pattern: str) -> Rule:
    return {"name": f"{scope}.ipu", "match": pattern}


def _captures(pattern: str, *scopes: str) -> Rule:
    captures = {str(group): {"name": f"{scope}.ipu"} for group, scope in enumerate(scopes, 1)}
    return {"match": pattern, "captures": captures}
