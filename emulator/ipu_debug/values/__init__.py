"""Variables and expressions at a stop."""
