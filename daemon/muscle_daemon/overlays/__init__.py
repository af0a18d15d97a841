"""Which model is in use, and the packs of advice for it."""
