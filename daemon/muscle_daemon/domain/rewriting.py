"""Define the placeholder in a trigger's fix, apart from pydantic so workers load it quickly."""

OPENED = "$OPENED"
"""This stands for the call that a trigger matched, with a comma in place of its closing bracket."""
