"""Lowering of steps to kernel launches and exchanges."""
