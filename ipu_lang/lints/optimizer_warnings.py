"""The documentation of the warning that the optimizer gives."""

from __future__ import annotations

from ipu_lang.lints.rule import Topic

NOT_OPTIMIZED = Topic(
    "not-optimized",
    "warning",
    what="The optimizer leaves a program as it was written.",
    why="""
        It needs the target of every branch, so it cannot handle a computed one. It also leaves a
        program that has a bundle that always faults. Only `-O` and `ipu optimize` report this.
    """,
    example="INC lr0 2;; BR lr0;; BKPT;;",
    remedy="Branch to labels, or schedule this program by hand.",
    corrected="BZ lr0 end;; INC lr1 1;; end: BKPT;;",
)
