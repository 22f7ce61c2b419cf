"""Static name resolution for templates."""
