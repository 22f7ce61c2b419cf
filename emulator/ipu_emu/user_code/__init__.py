"""Running the user's Python in this process, and finding its lines in tracebacks."""
