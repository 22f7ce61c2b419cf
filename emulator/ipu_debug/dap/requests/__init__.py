"""Request handlers: each maps the session and the arguments to a response body.

One that raises a `DebugError` has changed nothing. One that must act after its response, so that
the events are in order, leaves that to `Session.afterwards`.
"""
