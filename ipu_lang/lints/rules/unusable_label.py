"""A label that no branch can name."""

from __future__ import annotations

from collections.abc import Iterator

from ipu_lang.diagnostics import Diagnostic, quoted
from ipu_lang.lints.context import Context
from ipu_lang.lints.rule import Rule

RULE = Rule(
    "unusable-label",
    "warning",
    what="A label starts with `+`.",
    why="A target that starts with `+` counts bundles from the branch, so it never means a label.",
    example="""
        INC lr0 1;;
        +1: BKPT;;
    """,
    remedy="Rename the label.",
    corrected="""
        INC lr0 1;;
        done: BKPT;;
    """,
    needs_flow=False,
)


def check(context: Context) -> Iterator[Diagnostic]:
    for label in context.listing.labels:
        if label.word.text.startswith("+"):
            problem = (
                f"no branch can name {quoted(label.word.text)}, as a target with `+` is relative"
            )
            yield RULE.at(context.listing.origin(label.word), problem, "drop the `+`")
