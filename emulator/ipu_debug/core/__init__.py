"""Execution control: stepping, running and reverse execution."""
