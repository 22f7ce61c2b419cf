"""Where NX8 loses accuracy: a run with an fp32 copy of its data beside it."""
