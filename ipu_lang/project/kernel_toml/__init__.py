"""Parsing of `kernel.toml` and its variants. `project.kernel` computes cases from the result."""
