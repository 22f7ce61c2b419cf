"""The debugger: one core, with the debug adapter (`dap`) and the prompt (`terminal`) as fronts.

`debugger.Debugger` moves one run forwards and backwards, by a `search.Search` for breakpoints in a
`history.History`. Every move is a generator that yields after each short slice of work, so a front
stays responsive on one thread.

PYTEST_DONT_REWRITE: pytest would warn that the debugger has imported this before it.
"""
