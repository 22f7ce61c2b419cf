"""The 8-bit float formats, FP8 and NX8."""
