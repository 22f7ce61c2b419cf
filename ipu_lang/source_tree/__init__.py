"""The lossless syntax tree of a source as written, before Jinja renders it.

It accepts any text, takes linear time and does not import Jinja. It covers branches that are not
taken and macros that are never called, so a tool can rewrite a template by editing its spans.

A source has two structures, and neither nests inside the other: a block may hold half of a
statement, and an assembly comment may hold a tag. So `tree.SourceTree` has the Jinja blocks and
`statements.Statements` the assembly, both over the tags and tokens of `lexer`.
"""
