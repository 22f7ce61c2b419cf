"""The optimizer: clean-up, list scheduling and software pipelining, from `Semantics` alone."""
