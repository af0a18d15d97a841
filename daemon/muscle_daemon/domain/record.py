"""Define the base model for all data that crosses the socket or is read from a file."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    # Validators are built on first use, so that a daemon's start pays for none of them.
    model_config = ConfigDict(defer_build=True, extra="forbid")


def nearest(word: str, known: Iterable[str], cutoff: float = 0.0) -> str | None:
    """Return the known name that is closest to a mistyped word."""
    import difflib  # Only a mistake needs it, and every daemon loads this module.

    matches = difflib.get_close_matches(word[:100], list(known), n=1, cutoff=cutoff)
    return matches[0] if matches else None


def without_blanks(given: Any) -> Any:
    """Drop null values before pydantic validates a user's file, so that null means the default."""
    if not isinstance(given, dict):
        return given
    return {key: value for key, value in given.items() if value is not None}
