"""The source as written, before Jinja renders it."""
