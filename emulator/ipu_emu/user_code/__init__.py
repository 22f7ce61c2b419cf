"""The user's Python: `importing` runs it in this process, and `stacks` finds its lines."""
