"""List scheduling of one block, with LR allocation."""
