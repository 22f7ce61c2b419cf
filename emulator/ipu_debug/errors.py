"""The one error that the debugger raises on purpose."""


class DebugError(ValueError):
    """A request cannot be carried out. It has changed nothing, and the message says why."""
