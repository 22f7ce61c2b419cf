"""The user's entry points: graphs, `jit` and the tile API."""
