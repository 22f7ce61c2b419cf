"""The documentation of the notes that `ipu port` gives."""

from __future__ import annotations

from ipu_lang.lints.rule import Topic

PORT_NOTE = Topic(
    "port",
    "error",
    what="`ipu port` has found something that the author must decide, or should know.",
    why="""
        An error marks a line that the rules cannot rewrite, so its file is written only with
        `--partial`. A warning marks a change beyond the syntax, such as a bundle that was split.
    """,
    remedy="Change the line as the message says, in the old revision, and port the file again.",
)
