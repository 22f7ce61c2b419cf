"""Program transformations."""
