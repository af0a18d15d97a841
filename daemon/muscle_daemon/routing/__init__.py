"""Preparing work to be handed on: its likely files, its tier, and its context."""

PACK_MARK = "# Context pack"
"""How every pack starts."""
