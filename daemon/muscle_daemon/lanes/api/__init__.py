"""The `lane` and `directives` operations."""
