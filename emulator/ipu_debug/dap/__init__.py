"""The debug adapter: the Debug Adapter Protocol as a front of the core.

Three threads share the process. One reads the client's messages. The main thread is the
debuggee's, and waits whenever that starts a run. All else happens on the `session`'s thread.
"""
