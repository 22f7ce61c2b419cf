"""Formatting of values for display."""

from __future__ import annotations

import re

import numpy as np

from ipu_debug.errors import DebugError
from ipu_debug.state_slice import StateSlice
from ipu_debug.values.expressions import value_of
from ipu_debug.values.names import NameResolver
from ipu_emu.checking.ranges import ranges_text
from ipu_lang.isa.values import LANES

PREVIEW = 8
_MAX_TEXT = 200
_FIELD = re.compile(r"\{\{|\}\}|\{([^{}]*)\}")


def text_of(result: object, *, as_hex: bool = False, shown: int = PREVIEW) -> str:
    """A number, or the first `shown` elements of a vector."""
    if isinstance(result, StateSlice | np.ndarray) and result.shape:
        if len(result.shape) > 1:
            rows = range(min(result.shape[0], max(shown // PREVIEW, 1)))
            items = [text_of(result[row], as_hex=as_hex) for row in rows]
        else:
            items = [text_of(item, as_hex=as_hex) for item in value_of(result[:shown])]
        return f"[{', '.join(items)}{', ...' * (len(items) < result.shape[0])}]"
    value = value_of(result)
    if isinstance(value, bool):
        return f"{value:d} ({str(value).lower()})"
    if isinstance(value, int) and value.bit_length() > 4 * _MAX_TEXT:
        return f"a number of {value.bit_length()} bits"
    if isinstance(value, int) and as_hex:
        return hex(value % 256**result.format.size if isinstance(result, StateSlice) else value)
    if isinstance(value, dict):
        return f"{{{', '.join(map(str, value))[:_MAX_TEXT]}}}"
    text = str(value)
    return text if len(text) <= _MAX_TEXT else f"{text[:_MAX_TEXT]}..."


def lanes_text(mask: int) -> str:
    """The lanes whose bit is set."""
    on = [lane for lane in range(LANES) if mask >> lane & 1]
    if len(on) in (0, LANES):
        return "all lanes" if on else "no lanes"
    return f"lanes {ranges_text(on)} ({len(on)} of {LANES})"


def interpolated(message: str, names: NameResolver) -> str:
    """A logpoint's message, with the value of each `{expression}`."""

    def value(match: re.Match[str]) -> str:
        try:
            return match[0][0] if match[1] is None else text_of(names.evaluate(match[1]))
        except DebugError as error:
            return f"<{error}>"

    return _FIELD.sub(value, message)
