"""The exceptions of the reference model."""

from __future__ import annotations

from ipu_emu.ipu import EmulatorError

__all__ = ["ConfigurationError", "CrContentError", "EmulatorError"]


class ConfigurationError(EmulatorError, ValueError):
    """The host asked for something that the model refuses. Nothing has changed."""


class CrContentError(ConfigurationError):
    """An instruction met an illegal DS, QF or constant in a CR."""
