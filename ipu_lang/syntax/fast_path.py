"""A fast path for text with no syntax error. A test checks that it agrees with the grammar."""

from __future__ import annotations

import re
from itertools import islice

from ipu_lang.source_tree.lexical import COMMENT
from ipu_lang.syntax.tree import BundleSyntax, Statement, Word

_TOKEN = re.compile(r"([+-]?[A-Za-z0-9_][A-Za-z0-9_.]*)(?![^ \t\n;:])|;;|[^ \t\n]")


def well_formed_bundles(text: str, max_tokens: int) -> tuple[BundleSyntax, ...] | None:
    """None at the first doubt, for the parser to say what is wrong."""
    code = COMMENT.sub(lambda comment: " " * len(comment[0]), text)
    bundles: list[BundleSyntax] = []
    statements: list[Statement] = []
    words: list[Word] = []
    label = None
    tokens = _TOKEN.finditer(code)
    for token in islice(tokens, max_tokens):
        written = token[0]
        if token.lastindex:
            words.append(Word(written, token.start(), token.end()))
        elif written == ":" and len(words) == 1 and not (label or statements):
            label = words.pop()
        elif (written == ";" and words) or (written == ";;" and (words or statements)):
            if words:
                statements.append(Statement(words[0], tuple(words[1:])))
                words = []
            if written == ";;":
                bundles.append(BundleSyntax(label, tuple(statements), Word(";;", *token.span())))
                label, statements = None, []
        else:
            return None
    if next(tokens, None):
        return None
    if words:
        statements.append(Statement(words[0], tuple(words[1:])))
    if statements:
        return (*bundles, BundleSyntax(label, tuple(statements)))
    return tuple(bundles) if bundles and not label else None
