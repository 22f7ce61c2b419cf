"""Dataflow analysis: control flow, loops, constants, liveness and reaching definitions."""

from ipu_lang.flow.analysis import Flow
from ipu_lang.flow.loops import NaturalLoop, Pass

__all__ = ["Flow", "NaturalLoop", "Pass"]
