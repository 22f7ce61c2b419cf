"""The porter of `ipu port`, which rewrites templates and their cases for another revision.

It edits the source tree, and learns from renderings what the text alone cannot tell. It returns
new texts and notes, and neither writes nor runs anything.
"""
