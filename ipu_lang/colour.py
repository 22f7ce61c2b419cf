"""The user's choice of colour in a terminal."""

from __future__ import annotations

import os


def colour_allowed() -> bool:
    """Tell whether output to a terminal may be coloured."""
    return not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
