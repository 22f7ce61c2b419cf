"""Lowering for a staged target (2026.10): from tensors to launches of plain kernels on rows."""
