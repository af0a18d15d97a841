"""Declare the `cost`, `savings`, `cache`, `optimize` and `discover` operations."""
