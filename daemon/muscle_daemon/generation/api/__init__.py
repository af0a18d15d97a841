"""Declare the `run`, `history`, `kb` and `improve` operations."""
