"""Measure review strategies, and gate a release on them."""
