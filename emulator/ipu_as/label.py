"""Kept for callers of the reference assembler, whose labels outlived a call."""


def reset_labels() -> None:
    """Does nothing: each assembly has its own labels."""
