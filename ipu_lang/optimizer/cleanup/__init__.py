"""Machine-independent passes over the control-flow graph."""
