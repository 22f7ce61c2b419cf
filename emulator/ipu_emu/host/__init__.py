"""Internals of the host API."""
