"""The audit of a library kernel's `[tables]` against the accesses of a run."""
