"""The debugger: one core, with two front ends, the debug adapter (`dap`) and `terminal`.

`debugger.Debugger` moves one run forwards and backwards, by a `search.Search` for breakpoints in a
`history.History`. Every move is a generator that yields after each short slice of work, so a front
stays responsive on one thread.

PYTEST_DONT_REWRITE: pytest would warn that the debugger has imported this before it.
"""
