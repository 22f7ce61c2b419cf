"""One emulated core: `Machine`, and its faults, stops and counters."""
