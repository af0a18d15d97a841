"""The `route` and `foresight` commands."""
