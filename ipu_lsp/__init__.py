"""The language server: `ipu_lang.editor` over the Language Server Protocol.

This package converts positions and types and decides when to analyse. It knows no assembly.
"""
