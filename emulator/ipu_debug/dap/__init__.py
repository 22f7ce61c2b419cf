"""The debug adapter: a front end that speaks the Debug Adapter Protocol.

Three threads share the process. One reads the client's messages. The main thread is the
debuggee's, and waits whenever that starts a run. All else happens on the `session`'s thread.
"""
