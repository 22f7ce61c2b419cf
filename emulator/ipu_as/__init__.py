"""The reference assembler's entry points, over `ipu_lang`.

PYTEST_DONT_REWRITE: pytest would warn that the debugger has imported this before it.
"""
