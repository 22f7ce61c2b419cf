"""The backends that run a compiled graph."""
