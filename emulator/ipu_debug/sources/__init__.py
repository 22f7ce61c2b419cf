"""Source maps, and finding the source of a binary."""
