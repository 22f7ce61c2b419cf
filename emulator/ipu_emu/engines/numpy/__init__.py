"""The interpreter, which runs bundles as generated NumPy code."""
