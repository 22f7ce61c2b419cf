"""The documentation of what the audit of `[tables]` reports."""

from __future__ import annotations

from ipu_lang.lints.rule import Topic

TABLE_AUDIT = Topic(
    "table-audit",
    "error",
    what="A library kernel moves through a tensor in a way that its `[tables]` entry does not say.",
    why="""
        An entry says how often the program walks the tensor (`repetitions`), how far it steps back
        within a walk (`jump_back`), and how many rows it touches past the end (`overhead_rows`).
        The example steps back, which with `x = {}` starts a second walk. Only `ipu profile`
        reports this.
    """,
    example="""
        SET lr0 cr1; LD.MULT r0 lr0 cr2;;
        SET lr0 cr0; LD.MULT r1 lr0 cr2;;
        HALT;;
    """,
    remedy="Correct the entry, here with `jump_back = 1`, or access the rows in order.",
    corrected="""
        SET lr0 cr0; LD.MULT r1 lr0 cr2;;
        SET lr0 cr1; LD.MULT r0 lr0 cr2;;
        HALT;;
    """,
)
