"""The graph compiler: memory allocation, and the executable image."""
