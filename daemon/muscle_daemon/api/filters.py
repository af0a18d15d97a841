"""Output filters."""
