"""What every language's `tools.py` builds on: the `Tool` type, and readers of common output."""
