"""The TextMate grammar. It knows the words of every revision: it cannot tell a file's."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from ipu_lang.isa import REVISIONS
from ipu_lang.isa.registers import Place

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
    instructions = [i for revision in REVISIONS.values() for i in revision.instructions]
    types = {operand.type for i in instructions for operand in i.operands}
    meanings = [meaning for type in types for meaning in type.names.values()]
    reserved = {word for type in types for word in type.reserved}
    keywords = {m for m in meanings if isinstance(m, str) and not m.isdigit()} - reserved
    return [
        {"name": "comment.line.ipu", "begin": "#|//", "end": "$"},
        _captures(
            rf"{_START}(\w[\w.]*)[ \t]*(:)", "entity.name.function.label", "punctuation.separator"
        ),
        _match("keyword.other.mnemonic", _any_of(i.mnemonic for i in instructions)),
        _match("support.type.register", _any_of(m.name for m in meanings if isinstance(m, Place))),
        _match("variable.other.enummember", _any_of(keywords)),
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


def _any_of(words: Iterable[str]) -> str:
    choices = "|".join(sorted({re.escape(word.lower()) for word in words}))
    return f"{_START}(?i:{choices}){_END}"


def _match(scope: str, pattern: str) -> Rule:
    return {"name": f"{scope}.ipu", "match": pattern}


def _captures(pattern: str, *scopes: str) -> Rule:
    captures = {str(group): {"name": f"{scope}.ipu"} for group, scope in enumerate(scopes, 1)}
    return {"match": pattern, "captures": captures}
