"""Editor features, in terms of spans and independent of any protocol.

`Workspace.open` gives a `Document`, and each query is a function of one, in a module of its own.
A document sees its text in three ways: as written (`tree`, `statements`), however broken it is;
as Jinja scopes it (`names`); and as it expands and assembles (`sites`, `mentions`).
"""
