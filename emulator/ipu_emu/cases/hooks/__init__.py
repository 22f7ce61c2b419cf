"""Calling the Python that a case names: a library kernel's hooks, and `function` in `ipu.toml`.

A hook that fails raises `DiagnosticError` at its own line. What cannot be run here, such as a
golden without PyTorch, leaves outputs unjudged, or else is an error with the code `UNAVAILABLE`.
"""
